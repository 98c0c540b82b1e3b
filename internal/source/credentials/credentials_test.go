package credentials

import (
	"context"
	"errors"
	"testing"

	"catalogsync/config"
)

func TestASecretMayHaveEitherKeyOfADockerConfig(t *testing.T) {
	for _, present := range []string{".dockerconfigjson", ".dockercfg", "token"} {
		reader := Reader{Secret: func(_ context.Context, _, key string) ([]byte, error) {
			if key != present {
				return nil, errors.New("no such key")
			}
			return []byte("{}"), nil
		}}
		text, err := reader.ReadDockerConfig(t.Context(), config.Token{SecretName: "pull"})
		if wanted := present != "token"; (text == "{}") != wanted || (err == nil) != wanted {
			t.Errorf("with the key %s, got %q and %v", present, text, err)
		}
	}
}

func TestASecretNeverRunsAHelper(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if MayRunHelpers(config.Token{SecretName: "pull"}) || !MayRunHelpers(config.Token{File: "config.json"}) {
		t.Error("outside a pod, a file must be allowed helpers, and a Secret must not")
	}
}
