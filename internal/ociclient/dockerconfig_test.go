package ociclient

import (
	"strings"
	"testing"
)

func TestLoginsAreTriedInAKubeletsOrder(t *testing.T) {
	const auths = `{
		"https://index.docker.io/v1/":    {"username": "hub", "password": "x"},
		"*.example.com":                  {"username": "wildcard", "password": "x"},
		"*.example.com/team/app":         {"username": "wildcard-app", "password": "x"},
		"quay.example.*":                 {"username": "any-domain", "password": "x"},
		"quay.example.com":               {"username": "host", "password": "x"},
		"quay.example.com/team":          {"auth": "dGVhbTp4"},
		"https://quay.example.com/v2/v3": {"username": "versioned", "password": "x"},
		"quay.example.com/team/helped":   {},
		"[::1]:5000":                     {"username": "address", "password": "x"}
	}`
	for _, text := range []string{`{"credsStore": "desktop", "auths": ` + auths + `}`, auths} {
		file, err := parseDockerConfig(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []struct{ host, repository, want string }{
			{"index.docker.io", "team", "hub"},
			{"registry-1.docker.io", "team", "hub"},
			{"quay.example.com", "team", "team host any-domain wildcard"},
			{"quay.example.com", "team/helped", "team host any-domain wildcard"},
			{"quay.example.com", "team/app", "team host any-domain wildcard-app wildcard"},
			{"quay.example.com", "teammate", "host any-domain wildcard team"},
			{"quay.example.com", "v3/app", "versioned host any-domain wildcard"},
			{"other.example.com", "team", "wildcard"},
			{"[::1]:5000", "team", "address"},
			{"deep.other.example.com", "team", ""},
			{"quay.example.com:8443", "team", ""},
			{"other.example.org", "team", ""},
		} {
			var users []string
			for _, login := range newKeyring(file.Auths, c.host).loginsFor(c.repository) {
				users = append(users, login.Username)
			}
			if got := strings.Join(users, " "); got != c.want {
				t.Errorf("%s/%s: got %q, want %q", c.host, c.repository, got, c.want)
			}
		}
	}
}
