package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"catalogsync/internal/loop"
)

// A download waits no longer than this for a server to come back.
const longestOutage = 5 * time.Minute

// Get requests a blob with some headers. It fails unless the status is 200 or 206.
// It starts at the registry each time, since a token or a redirect to storage may have expired.
type Get func(header http.Header) (*http.Response, error)

// Download streams a blob, and goes on from where it was if the body is cut off. The caller must check
// the blob's digest, since nothing else shows that the parts belong together. Every error of Read but io.EOF matches ErrCutOff.
func Download(ctx context.Context, get Get) (io.ReadCloser, error) {
	now := time.Now()
	d := &download{ctx: ctx, get: get, size: -1, started: now, progressed: now}
	d.backoff = loop.Backoff{First: time.Second, Longest: longestWait}
	if err := d.open(); err != nil {
		return nil, err
	}
	return d, nil
}

type download struct {
	ctx  context.Context
	get  Get
	body io.ReadCloser
	// size is negative if the server has not given it.
	size int64
	// offset counts the bytes that were passed on.
	offset int64
	// progressed is when the offset last grew by leastProgress, and progressedTo is the offset then.
	started, progressed time.Time
	progressedTo        int64
	// failures counts the bodies and requests that have failed since then.
	failures int
	backoff  loop.Backoff
	// err ends the download.
	err error
}

func (d *download) Read(p []byte) (int, error) {
	for d.err == nil {
		n, err := d.body.Read(p)
		d.advance(n)
		switch {
		case errors.Is(err, io.EOF) && d.offset >= d.size:
			d.err = io.EOF
		case errors.Is(err, io.EOF):
			d.err = d.resume(io.ErrUnexpectedEOF)
		case err != nil:
			d.err = d.resume(err)
		}
		if n > 0 || err == nil {
			return n, nil
		}
	}
	return 0, d.err
}

func (d *download) Close() error { return d.body.Close() }

func (d *download) advance(n int) {
	d.offset += int64(n)
	if d.offset-d.progressedTo >= leastProgress {
		d.progressed, d.progressedTo, d.failures = time.Now(), d.offset, 0
		d.backoff.Reset()
	}
}

// resume replaces a body that has failed.
func (d *download) resume(cause error) error {
	d.body.Close()
	for !errors.Is(cause, ErrQuota) && d.awaitNextTry() {
		if cause = d.open(); cause == nil {
			return nil
		}
	}
	return cutOffError{cause}
}

// awaitNextTry allows one try at once after any progress. It allows more for as long
// as the download had taken until then, which is what starting again would cost.
func (d *download) awaitNextTry() bool {
	d.failures++
	if d.offset == 0 || d.ctx.Err() != nil {
		return false
	}
	if d.failures == 1 {
		return true
	}
	wait := d.backoff.Next()
	if time.Since(d.progressed)+wait > min(d.progressed.Sub(d.started), longestOutage) {
		return false
	}
	return loop.Wait(d.ctx, nil, time.After(wait))
}

// open requests the blob from the offset on.
func (d *download) open() error {
	// With this header set, net/http will not gunzip a blob that storage labels as an encoding.
	header := http.Header{"Accept-Encoding": {"identity"}}
	if d.offset > 0 {
		header.Set("Range", d.rest())
	}
	response, err := d.get(header)
	if err != nil {
		return err
	}
	if err := d.seek(response); err != nil {
		response.Body.Close()
		return err
	}
	d.body = response.Body
	return nil
}

// rest names the range's end if it is known, since some registries refuse an open range.
func (d *download) rest() string {
	if d.size > d.offset {
		return fmt.Sprintf("bytes=%d-%d", d.offset, d.size-1)
	}
	return fmt.Sprintf("bytes=%d-", d.offset)
}

// seek brings a reply's body to the offset. A server may ignore Range, and send the whole blob.
func (d *download) seek(response *http.Response) error {
	if response.StatusCode == http.StatusOK {
		d.size = response.ContentLength
		_, err := io.CopyN(io.Discard, response.Body, d.offset)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	if !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", d.offset)) {
		return fmt.Errorf("the server was asked for the blob from byte %d on, and sent another part", d.offset)
	}
	return nil
}
