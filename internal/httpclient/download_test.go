package httpclient

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

// serve answers as a file server does, and cuts the body off after some bytes.
func serve(t *testing.T, blob []byte, header http.Header, cutAfter int64) *http.Response {
	request, reply := newRequest(t, http.MethodGet, "/", nil), httptest.NewRecorder()
	request.Header = header
	http.ServeContent(reply, request, "", time.Time{}, bytes.NewReader(blob))
	response := reply.Result()
	if response.ContentLength > cutAfter {
		response.Body = io.NopCloser(io.MultiReader(io.LimitReader(response.Body, cutAfter), iotest.ErrReader(io.ErrUnexpectedEOF)))
	}
	return response
}

func TestDownloadsResume(t *testing.T) {
	const size, all = 100_000, 100_000
	blob := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(blob)
	// afterOutage takes ten minutes over the first half, and is then away for a time.
	afterOutage := func(outage time.Duration) func(*testing.T, int, http.Header) (*http.Response, error) {
		var back time.Time
		return func(t *testing.T, request int, header http.Header) (*http.Response, error) {
			if request == 1 {
				time.Sleep(10 * time.Minute)
				back = time.Now().Add(outage)
				return serve(t, blob, header, size/2), nil
			}
			if time.Now().Before(back) {
				return nil, errors.New("no route")
			}
			return serve(t, blob, header, all), nil
		}
	}
	for name, c := range map[string]struct {
		get  func(t *testing.T, request int, header http.Header) (*http.Response, error)
		want error
	}{
		"cut fifty times": {get: func(t *testing.T, _ int, header http.Header) (*http.Response, error) {
			return serve(t, blob, header, 2000), nil
		}},
		"Range is ignored": {get: func(t *testing.T, request int, _ http.Header) (*http.Response, error) {
			return serve(t, blob, nil, int64(request)*30_000), nil
		}},
		"Range is ignored, and the cut is always at one place": {want: ErrCutOff, get: func(t *testing.T, _ int, _ http.Header) (*http.Response, error) {
			return serve(t, blob, nil, 30_000), nil
		}},
		"another range": {want: ErrCutOff, get: func(t *testing.T, request int, header http.Header) (*http.Response, error) {
			if request > 1 {
				header.Set("Range", "bytes=60000-")
			}
			return serve(t, blob, header, size/2), nil
		}},
		"a short outage": {get: afterOutage(3 * time.Minute)},            //nolint:bodyclose // Download closes each body.
		"a long outage":  {get: afterOutage(time.Hour), want: ErrCutOff}, //nolint:bodyclose // Download closes each body.
	} {
		synctest.Test(t, func(t *testing.T) {
			requests := 0
			body, err := Download(t.Context(), func(header http.Header) (*http.Response, error) {
				requests++
				return c.get(t, requests, header)
			})
			if err != nil {
				t.Fatal(err)
			}
			defer body.Close()
			got, err := io.ReadAll(body)
			if !errors.Is(err, c.want) || !bytes.HasPrefix(blob, got) || (err == nil && len(got) != size) {
				t.Errorf("%s: got %d bytes and %v, want %v", name, len(got), err, c.want)
			}
		})
	}
}
