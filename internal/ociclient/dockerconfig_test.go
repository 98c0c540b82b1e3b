package ociclient

import "testing"

func TestTheMostSpecificLoginIsUsed(t *testing.T) {
	const file = `{"credsStore": "desktop", "auths": {
		"https://index.docker.io/v1/":  {"username": "hub", "password": "x"},
		"*.example.com":                {"username": "wildcard", "password": "x"},
		"quay.example.com":             {"username": "host", "password": "x"},
		"quay.example.com/team":        {"auth": "dGVhbTp4"},
		"quay.example.com/team/helped": {}
	}}`
	for _, c := range []struct{ host, namespace, want string }{
		{"index.docker.io", "team", "hub"},
		{"quay.example.com", "team", "team"},
		{"quay.example.com", "team/helped", "team"},
		{"quay.example.com", "teammate", "host"},
		{"other.example.com", "team", "wildcard"},
		{"deep.other.example.com", "team", ""},
		{"quay.example.com:8443", "team", ""},
		{"quay.example.org", "team", ""},
	} {
		if login, err := findLogin(file, c.host, c.namespace); login.Username != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%s/%s: got %q and %v, want %q", c.host, c.namespace, login.Username, err, c.want)
		}
	}
}
