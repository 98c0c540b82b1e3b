package ociclient

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"time"

	"github.com/docker/docker-credential-helpers/client"
	"github.com/docker/docker-credential-helpers/credentials"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"catalogsync/internal/redact"
)

const (
	// This leaves a person the time to unlock a keychain.
	helperTimeout = time.Minute
	// A helper gives this for the user's name if the secret is an identity token.
	tokenUser = "<token>"
)

// A name with a slash would be a path, and could lead to any program.
var helperName = regexp.MustCompile(`^[\w.-]+$`)

// askHelper runs docker-credential-HELPER from the PATH. The login is empty if the helper has none for the host.
func askHelper(ctx context.Context, helper, host string) (authn.AuthConfig, error) {
	if !helperName.MatchString(helper) {
		return authn.AuthConfig{}, fmt.Errorf("%q is not the name of a credential helper", helper)
	}
	if canonicalHost(host) == name.DefaultRegistry {
		host = authn.DefaultAuthKey
	}
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	program := "docker-credential-" + helper
	found, err := client.Get(func(args ...string) client.Program {
		command := exec.CommandContext(ctx, program, args...)
		// A child of the helper could otherwise keep its output open for ever.
		command.WaitDelay = time.Second
		return helperRun{command}
	}, host)
	switch {
	case credentials.IsErrCredentialsNotFound(err):
		return authn.AuthConfig{}, nil
	case err != nil:
		return authn.AuthConfig{}, redact.Error(fmt.Errorf("%s: %w", program, err))
	case found.Secret == "":
		return authn.AuthConfig{}, nil
	case found.Username == tokenUser:
		return authn.AuthConfig{IdentityToken: found.Secret}, nil
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(found.Username + ":" + found.Secret))
	return authn.AuthConfig{Username: found.Username, Password: found.Secret, Auth: encoded}, nil
}

// helperRun is a client.Program that ends with its context, which the library's own does not.
type helperRun struct{ command *exec.Cmd }

func (r helperRun) Input(in io.Reader) { r.command.Stdin = in }

// Output leaves out a reply that came with a failure, since the library would quote it, and it may hold the secret.
func (r helperRun) Output() ([]byte, error) {
	output, err := r.command.Output()
	if err != nil && bytes.Contains(output, []byte("{")) {
		return nil, err
	}
	return output, err
}
