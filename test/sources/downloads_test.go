package sources

import (
	"bytes"
	"encoding/base64"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

const largeBlob = 64 << 10

// remoteSource is a source named ops with one package, which has a blob that is larger than largeBlob.
type remoteSource struct {
	*harness.Interceptor
	entry func(settings ...string) string
}

// eachRemoteSource runs a test on each type of source that downloads.
func eachRemoteSource(t *testing.T, test func(*testing.T, remoteSource)) {
	t.Parallel()
	noise := make([]byte, largeBlob)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	padding := file("README.md", base64.StdEncoding.EncodeToString(noise))
	t.Run("appregistry", func(t *testing.T) {
		t.Parallel()
		r := harness.NewRegistry(t)
		blob, _, err := archive.Pack(append(sample.New("alpha", "1.0.0").Files(), padding))
		harness.Check(t, err)
		r.Push("ops/alpha", "1.0.0", blob)
		test(t, remoteSource{&r.Interceptor, func(settings ...string) string { return r.Source("ops", settings...) }})
	})
	t.Run("oci", func(t *testing.T) {
		t.Parallel()
		r := ocitest.New(t)
		push(t, r, "alpha", "1.0.0", padding)
		test(t, remoteSource{&r.Interceptor, func(settings ...string) string { return r.Source("ops", "ops", settings...) }})
	})
	t.Run("fbc", func(t *testing.T) {
		t.Parallel()
		test(t, largeIndex(t))
	})
}

func largeIndex(t *testing.T) remoteSource {
	r := ocitest.New(t)
	r.Push("ops/index:1", fbctest.Image(t, fbctest.BaseLayer(t, largeBlob), fbctest.ConfigsLayer(t, fbctest.New("alpha", "1.0.0").File())))
	return remoteSource{&r.Interceptor, func(settings ...string) string { return fbctest.ImageSource("ops", r.Host+"/ops/index:1", settings...) }}
}

// sendLargeBlob has send write the body of each reply for the large blob. It answers a Range as storage does.
func sendLargeBlob(send func(w http.ResponseWriter, request *http.Request, body []byte)) harness.Fault {
	return func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		whole, plain := httptest.NewRecorder(), request.Clone(request.Context())
		plain.Header.Del("Range")
		registry.ServeHTTP(whole, plain)
		if !strings.Contains(request.URL.Path, "/blobs/") || whole.Body.Len() < largeBlob {
			registry.ServeHTTP(w, request)
			return
		}
		part := httptest.NewRecorder()
		http.ServeContent(part, request, "", time.Time{}, bytes.NewReader(whole.Body.Bytes()))
		w.Header().Set("Content-Range", part.Header().Get("Content-Range"))
		w.Header().Set("Content-Length", strconv.Itoa(part.Body.Len()))
		w.WriteHeader(part.Code)
		send(w, request, part.Body.Bytes())
	}
}

func flush(w http.ResponseWriter, data []byte) {
	_, _ = w.Write(data)
	_ = http.NewResponseController(w).Flush()
}

func TestASteadyDownloadIsNeverCut(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	source := largeIndex(t)
	// The whole takes more than twelve timeouts.
	source.SetFault(sendLargeBlob(func(w http.ResponseWriter, _ *http.Request, body []byte) {
		for chunk := range slices.Chunk(body, largeBlob/256) {
			flush(w, chunk)
			time.Sleep(50 * time.Millisecond)
		}
	}))
	harness.Contains(t, syncOnce(t, 0, "sources:\n"+source.entry("requestTimeout: 1s")), "serving 1 package")
}

func TestADownloadGoesOnFromWhereItWasCut(t *testing.T) {
	eachRemoteSource(t, func(t *testing.T, source remoteSource) {
		var sent, replies atomic.Int64
		source.SetFault(sendLargeBlob(func(w http.ResponseWriter, request *http.Request, body []byte) {
			part := body[:min(len(body), largeBlob/8)]
			sent.Add(int64(len(part)))
			flush(w, part)
			// One reply stalls, and the others lose their connection.
			if replies.Add(1) == 2 {
				<-request.Context().Done()
			}
		}))
		harness.Contains(t, syncOnce(t, 0, "sources:\n"+source.entry("requestTimeout: 2s")), "serving 1 package")
		if sent.Load() > largeBlob+largeBlob/8 {
			t.Errorf("%d bytes were sent for a blob of about %d", sent.Load(), largeBlob)
		}
	})
}
