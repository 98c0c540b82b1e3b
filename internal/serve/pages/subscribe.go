package pages

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const subscriptionText = `apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: %s
spec:
  name: %s
  channel: %s
  source: %s
  sourceNamespace: %s`

func subscription(pkg, channel, source, namespace string) string {
	return fmt.Sprintf(subscriptionText, scalar(objectName(pkg)), scalar(pkg), scalar(channel), scalar(source), scalar(namespace))
}

// extensionText selects the catalog, since OLM v1 would otherwise take versions that this one keeps out from any other.
const extensionText = `apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata:
  name: %[1]s
spec:
  namespace: %[2]s
  serviceAccount:
    name: installer
  source:
    sourceType: Catalog
    catalog:
      selector:
        matchLabels:
          olm.operatorframework.io/metadata.name: %[5]s
      packageName: %[3]s
      channels:
        - %[4]s`

func clusterExtension(pkg, channel, catalog string) string {
	name := objectName(pkg)
	return fmt.Sprintf(extensionText, scalar(name), scalar(strings.ReplaceAll(name, ".", "-")), scalar(pkg), scalar(channel), scalar(catalog))
}

// scalar quotes all but plain words, so that YAML reads 4.10 and "no" as text, and no name adds a field.
// It escapes what a shell would expand as well, since the text is often pasted into a here-document.
func scalar(text string) string {
	plain, _ := regexp.MatchString(`^[a-z][a-z0-9.-]*$`, text)
	if plain && !slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}, text) {
		return text
	}
	return strings.NewReplacer("$", `\x24`, "`", `\x60`, `\\`, `\x5c`).Replace(strconv.QuoteToASCII(text))
}

// objectName makes a name that the API server accepts.
func objectName(pkg string) string {
	if len(validation.IsDNS1123Subdomain(pkg)) == 0 {
		return pkg
	}
	words := strings.FieldsFunc(strings.ToLower(pkg), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return cmp.Or(strings.Join(words, "-"), "operator")
}
