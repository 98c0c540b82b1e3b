package httpclient

import (
	"context"
	"net/http"
)

type streamingKey struct{}

// Streaming returns a context for requests that carry a blob of any size.
//
// Such a request's body is sent once, since a retry would need it in memory. It goes by HTTP/1.1,
// since HTTP/2 buffers 4 MiB of each download that is read more slowly than it arrives.
func Streaming(ctx context.Context) context.Context {
	return context.WithValue(ctx, streamingKey{}, true)
}

func isStreaming(request *http.Request) bool { return request.Context().Value(streamingKey{}) != nil }

func hasBody(request *http.Request) bool { return request.Body != nil && request.Body != http.NoBody }

// pools keeps the connections for streams apart from the others.
type pools struct{ usual, streams pool }

func forStreams(base *http.Transport) *http.Transport {
	streams := base.Clone()
	streams.Protocols = new(http.Protocols)
	streams.Protocols.SetHTTP1(true)
	// Cloning sets up HTTP/2, and the clone would go on offering it.
	streams.TLSNextProto = nil
	if streams.TLSClientConfig != nil {
		streams.TLSClientConfig.NextProtos = nil
	}
	return streams
}

func (p pools) RoundTrip(request *http.Request) (*http.Response, error) {
	if isStreaming(request) {
		return p.streams.RoundTrip(request)
	}
	return p.usual.RoundTrip(request)
}

func (p pools) CloseIdleConnections() {
	p.usual.CloseIdleConnections()
	p.streams.CloseIdleConnections()
}
