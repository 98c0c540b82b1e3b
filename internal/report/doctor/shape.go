package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	kubejson "sigs.k8s.io/json"

	"catalogsync/internal/cluster"
	"catalogsync/internal/manifest"
)

const configExample = `spec:
  config:
    env:
      - name: LOG_LEVEL
        value: "debug"`

const (
	refused = "The API server refuses the object. An older one stores it, and then OLM cannot list any Subscription."
	dropped = "kubectl refuses the object, or the API server drops the field, and the operator runs without the setting."
)

// configKeys are the fields of spec.config.
func configKeys() []string { return keysOf[v1alpha1.SubscriptionConfig]() }

func keysOf[T any]() []string {
	var keys []string
	for field := range reflect.TypeFor[T]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}

func malformed(o cluster.Object, err error) Risk {
	fix := "Mend the field."
	if strings.Contains(err.Error(), "a number") {
		fix += ` Put text that looks like a number in quotes, as in channel: "4.10".`
	}
	return Risk{
		Code: "malformed", Object: o.String(), Problem: err.Error() + ".",
		Consequence: "The API server refuses the object. Other risks may show once it is mended.", Fix: fix,
	}
}

// isMeantAsSubscription is for an object that is of no kind of OLM's, as it is spelled.
func isMeantAsSubscription(o cluster.Object) bool {
	isClose := strings.EqualFold(o.Kind, cluster.SubscriptionKind) || strings.HasPrefix(o.APIVersion, v1alpha1.GroupName+"/")
	return isClose && manifest.Field[string](o.Manifest, "spec", "sourceNamespace") != ""
}

// headerRisks takes a Subscription. The items of a typed list have no apiVersion.
func headerRisks(o cluster.Object) []Risk {
	const apiVersion = v1alpha1.SubscriptionCRDAPIVersion
	switch {
	case o.Kind != cluster.SubscriptionKind || (o.APIVersion != "" && o.APIVersion != apiVersion):
		return []Risk{malformed(o, fmt.Errorf("apiVersion must be %s, and kind must be %s", apiVersion, cluster.SubscriptionKind))}
	case o.Name == "" && manifest.Field[string](o.Manifest, "metadata", "generateName") == "":
		return []Risk{malformed(o, errors.New("metadata.name is required"))}
	}
	return nil
}

// shapeRisks are those that the object shows by itself.
func shapeRisks(s *cluster.Subscription) []Risk {
	risks := headerRisks(s.Object)
	if s.Malformed != nil {
		risks = []Risk{malformed(s.Object, s.Malformed)}
	}
	risks = append(risks, ignoredFields(s)...)
	wrongShape := func(problem, consequence, fix string) {
		risks = append(risks, Risk{Code: "config-shape", Object: s.String(), Problem: problem + ".", Consequence: consequence, Fix: fix, Example: configExample})
	}
	if _, isMisplaced := s.Manifest["config"]; isMisplaced {
		wrongShape("config is beside spec, and not inside it", dropped, "Indent config under spec.")
	}
	for _, key := range configKeys() {
		if _, isMisplaced := manifest.Field[manifest.Object](s.Manifest, "spec")[key]; isMisplaced {
			wrongShape(fmt.Sprintf("spec.%s is beside spec.config, and not inside it", key), dropped, fmt.Sprintf("Indent %s under config.", key))
		}
	}
	var written struct {
		Spec struct {
			Config manifest.Object `json:"config"`
		} `json:"spec"`
	}
	if err := s.Decode(&written); err != nil && manifest.Field[manifest.Object](s.Manifest, "spec") != nil {
		wrongShape(err.Error(), refused, "Write config as one mapping, with no dash before its keys. It applies to all the operator's Deployments.")
		return risks
	}

	// Decoding stops at the first fault, so each key is decoded separately.
	var config v1alpha1.SubscriptionConfig
	given := written.Spec.Config
	for _, key := range slices.Sorted(maps.Keys(given)) {
		alone, _ := json.Marshal(manifest.Object{key: given[key]}) // It was parsed a moment ago.
		unknown, err := kubejson.UnmarshalStrict(alone, &config, kubejson.DisallowUnknownFields)
		if err != nil && !s.IsFromCluster() && hasPlaceholder(given[key]) {
			continue
		} else if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
			wrongShape("spec.config."+cluster.InYAMLTerms(err).Error(), refused,
				"Write the field as in a pod's spec, with numbers and booleans in quotes where text is wanted.")
		} else if err != nil {
			wrongShape(fmt.Sprintf("spec.config.%s: %v", key, err), refused, "Write the field as in a pod's spec.")
		}
		for _, field := range unknown {
			wrongShape("spec.config has an "+field.Error(), dropped, "Check its spelling and indentation. config takes "+list(configKeys())+".")
		}
	}
	return slices.Concat(risks, ignoredSelector(s, config), partialProxy(s, config.Env))
}

// ignoredFields names the slips of spelling by which an operator that was meant to wait, or to stay at a version, goes to the head.
func ignoredFields(s *cluster.Subscription) (risks []Risk) {
	add := func(problem, consequence, fix string) {
		risks = append(risks, Risk{Code: "ignored-field", Object: s.String(), Problem: problem, Consequence: consequence, Fix: fix})
	}
	known := keysOf[v1alpha1.SubscriptionSpec]()
	for _, key := range slices.Sorted(maps.Keys(manifest.Field[manifest.Object](s.Manifest, "spec"))) {
		if !slices.Contains(known, key) && !slices.Contains(configKeys(), key) {
			add(fmt.Sprintf("spec has an unknown field %q.", key), dropped, "Check its spelling and indentation. spec takes "+list(known)+".")
		}
	}
	if approval := string(s.Spec.Approval); approval != "" && s.Spec.Approval != v1alpha1.ApprovalManual && !strings.EqualFold(approval, "Automatic") {
		add(fmt.Sprintf("spec.installPlanApproval is %q, which OLM takes for Automatic.", approval),
			"The operator is installed and upgraded with nobody's approval.", "Write Manual or Automatic, with a capital letter.")
	}
	return risks
}

func ignoredSelector(s *cluster.Subscription, config v1alpha1.SubscriptionConfig) []Risk {
	if config.Selector == nil || len(config.Selector.MatchLabels)+len(config.Selector.MatchExpressions) == 0 {
		return nil
	}
	return []Risk{{
		Code: "ignored-selector", Object: s.String(), Problem: "spec.config.selector is set, and OLM ignores it.",
		Consequence: "The config applies to every Deployment of the operator, and not only to those that the selector matches.",
		Fix:         "Remove selector. To choose nodes, use nodeSelector.",
	}}
}

func partialProxy(s *cluster.Subscription, env []corev1.EnvVar) []Risk {
	var set, unset []string
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		if slices.ContainsFunc(env, func(variable corev1.EnvVar) bool { return variable.Name == name }) {
			set = append(set, name)
		} else {
			unset = append(unset, name)
		}
	}
	if len(set) == 0 || len(unset) == 0 {
		return nil
	}
	return []Risk{{
		Code: "partial-proxy", Object: s.String(), Problem: fmt.Sprintf("spec.config.env sets %s, but not %s.", list(set), list(unset)),
		Consequence: "Once one of the three is set, OLM injects none of the cluster's proxy settings, so the operator runs without " + list(unset) + ".",
		Fix:         "Set all three, with an empty value where that is meant, or set none.",
	}}
}
