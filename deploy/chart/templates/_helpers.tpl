{{/* The daemon's own Services select its pods by this label, so a namespace holds one release, and the names are fixed. */}}
{{- define "catalogsync.selector" -}}
app.kubernetes.io/name: catalogsync
{{- end }}

{{- define "catalogsync.catalogNamespace" -}}
{{- if .Values.catalogNamespace }}{{ .Values.catalogNamespace }}
{{- else if .Values.legacy.enabled }}{{ .Release.Namespace }}
{{- else if .Values.openshift }}openshift-marketplace
{{- else }}olm
{{- end }}
{{- end }}

{{- define "catalogsync.config" -}}
{{- if kindIs "string" .Values.config }}{{ .Values.config }}{{ else }}{{ toYaml (.Values.config | default dict) }}{{ end }}
{{- end }}

{{/* This is a JSON list of every namespace that gets a CatalogSource. */}}
{{- define "catalogsync.targetNamespaces" -}}
{{- $all := list (include "catalogsync.catalogNamespace" .) }}
{{- range (include "catalogsync.config" . | fromYaml).catalogs }}
{{- if and (hasKey . "targetNamespace") (not (has (kindOf .targetNamespace) (list "string" "invalid"))) }}{{ fail (printf "put the targetNamespace of catalog %v in quotes" .name) }}{{ end }}
{{- $all = append $all .targetNamespace }}
{{- end }}
{{- $all | compact | uniq | toJson }}
{{- end }}

{{/* This is a JSON list of the ports that the pod may reach, with those of its proxies. */}}
{{- define "catalogsync.egressPorts" -}}
{{- $all := toStrings .Values.networkPolicy.egressPorts }}
{{- range .Values.env }}
{{- if has (upper .name) (list "HTTP_PROXY" "HTTPS_PROXY") }}
{{- $all = append $all (regexFind ":[0-9]+/?$" (.value | default "") | trimAll ":/") }}
{{- end }}
{{- end }}
{{- $all | compact | uniq | toJson }}
{{- end }}

{{- define "catalogsync.claim" -}}
accessModes: [ReadWriteOnce]
{{- with .Values.storage.className }}
storageClassName: {{ quote . }}
{{- end }}
resources:
  requests: {storage: {{ quote .Values.storage.size }}}
{{- end }}

{{/* This renders a manifest of the kustomizations, which files/ links to. The other entries of the argument go into its metadata. */}}
{{- define "catalogsync.shared" -}}
{{- $object := .root.Files.Get (print "files/" .file) | fromYaml }}
{{- if not $object.kind }}{{ fail (printf "files/%s is no manifest; the chart needs a checkout with symbolic links, or `helm package`" .file) }}{{ end }}
{{- mergeOverwrite $object (dict "metadata" (omit . "root" "file")) | toYaml }}
{{- end }}
