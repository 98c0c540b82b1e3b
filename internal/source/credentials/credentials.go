// Package credentials reads tokens from where the config says they are, afresh at each use.
package credentials

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"catalogsync/config"
)

// Reader reads files, variables and Secrets.
type Reader struct {
	// Secret returns one key of a Secret. It is nil outside a cluster.
	Secret func(ctx context.Context, name, key string) ([]byte, error)
}

// ReadDockerConfig is Read for a Docker config, which a Secret has under one of two keys.
func (r Reader) ReadDockerConfig(ctx context.Context, token config.Token) (string, error) {
	text, err := r.Read(ctx, token, ".dockerconfigjson")
	if err != nil && token.SecretName != "" {
		if older, err := r.Read(ctx, token, ".dockercfg"); err == nil {
			return older, nil
		}
	}
	return text, err
}

// MayRunHelpers reports whether a Docker config is the user's own, and so may name a program to run.
// In a pod, a file may be a mounted Secret, and the right to write a Secret is not the right to run anything.
func MayRunHelpers(token config.Token) bool {
	return token.File != "" && os.Getenv("KUBERNETES_SERVICE_HOST") == ""
}

// Read returns the credentials, or "" if none are configured. A place that
// is named but empty is an error, since going on anonymously would hide private packages.
func (r Reader) Read(ctx context.Context, token config.Token, secretKey string) (string, error) {
	var data []byte
	var place string
	var err error
	switch {
	case token.File != "":
		place = "the file " + token.File
		data, err = os.ReadFile(token.File)
	case token.Env != "":
		place, data = "the variable "+token.Env, []byte(os.Getenv(token.Env))
	case token.SecretName != "" && r.Secret != nil:
		place = fmt.Sprintf("the key %s of Secret %s", secretKey, token.SecretName)
		data, err = r.Secret(ctx, token.SecretName, secretKey)
	case token.SecretName != "":
		return "", errors.New("read the credentials: a Secret needs kubernetes.enabled")
	default:
		return "", nil
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	text := strings.TrimSpace(string(data))
	if err == nil && text == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return "", fmt.Errorf("read the credentials from %s: %w", place, err)
	}
	return text, nil
}
