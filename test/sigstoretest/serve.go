package sigstoretest

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"
)

// Serve answers as Fulcio and as Rekor, so that the real cosign can sign. It returns the URL, and the token to give cosign.
// Whoever asks gets a certificate for the subject.
func (i *Instance) Serve(subject string) (url, token string) {
	chainFor := func(public []byte) (leaf, authority []byte) {
		if block, _ := pem.Decode(public); block != nil {
			public = block.Bytes
		}
		issued := i.certify(Signer{Issuer: Issuer, Subject: subject}, must(x509.ParsePKIXPublicKey(public)), time.Now().Add(-time.Minute))
		return certificatePEM(issued), certificatePEM(i.authority.Raw)
	}
	mux := http.NewServeMux()
	handle := func(path string, code int, answer func(request []byte) []byte) {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			reply := answer(must(io.ReadAll(r.Body)))
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			_, _ = w.Write(reply)
		})
	}
	handle("/api/v1/signingCert", http.StatusCreated, func(request []byte) []byte {
		leaf, authority := chainFor(decode[struct{ PublicKey struct{ Content []byte } }](request).PublicKey.Content)
		return slices.Concat(leaf, authority)
	})
	handle("/api/v2/signingCert", http.StatusOK, func(request []byte) []byte {
		type keyRequest struct{ PublicKey struct{ Content string } }
		leaf, authority := chainFor([]byte(decode[struct{ PublicKeyRequest keyRequest }](request).PublicKeyRequest.PublicKey.Content))
		return encode(object{"signedCertificateEmbeddedSct": object{"chain": object{"certificates": []string{string(leaf), string(authority)}}}})
	})
	handle("/api/v1/log/entries", http.StatusCreated, func(request []byte) []byte {
		// A client finds the entry under the ETag of the reply. There is none, so the name is empty.
		return encode(object{"": i.log(request, time.Now())})
	})
	server := httptest.NewServer(mux)
	i.t.Cleanup(server.Close)

	part := base64.RawURLEncoding.EncodeToString
	claims := encode(object{"iss": Issuer, "sub": subject})
	return server.URL, fmt.Sprintf("%s.%s.%s", part(encode(object{"alg": "RS256"})), part(claims), part([]byte("unchecked")))
}

func decode[T any](data []byte) (value T) {
	err := json.Unmarshal(data, &value)
	return must(value, err)
}
