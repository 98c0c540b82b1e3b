package transfer

import (
	"context"
	"strings"
	"sync"
	"time"
)

const (
	// Parallel is how many images are copied at a time from one host, not counting the slow ones.
	Parallel = 32
	// An image that has taken this long makes room for the next, unless its host has maxSlow such images already.
	patience = 3 * time.Second
	maxSlow  = 32
)

// lane bounds the copies from one host, so that a host which hangs holds up no other.
type lane struct{ quick, slow chan struct{} }

// CopyAll copies images side by side, starting those of each host in the order given, and returns when all have ended.
// It calls done once for each, with its place in jobs. Those calls may overlap. Several calls of CopyAll share the same bounds.
func (c *Copier) CopyAll(ctx context.Context, jobs []Job, done func(i int, record Copy, err error)) {
	byHost := map[string][]int{}
	for i, job := range jobs {
		host, _, _ := strings.Cut(job.Image, "/")
		byHost[host] = append(byHost[host], i)
	}
	var running sync.WaitGroup
	for host, queue := range byHost {
		lane := c.laneOf(host)
		running.Go(func() {
			for _, i := range queue {
				leave, err := lane.enter(ctx)
				if err != nil {
					done(i, Copy{}, err)
					continue
				}
				running.Go(func() {
					defer leave()
					record, err := c.Copy(ctx, jobs[i])
					done(i, record, err)
				})
			}
		})
	}
	running.Wait()
}

func (c *Copier) laneOf(host string) *lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prepare()
	if c.lanes[host] == nil {
		c.lanes[host] = &lane{make(chan struct{}, Parallel), make(chan struct{}, maxSlow)}
	}
	return c.lanes[host]
}

func (l *lane) enter(ctx context.Context) (leave func(), err error) {
	select {
	case l.quick <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ended := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		select {
		case l.slow <- struct{}{}:
			<-l.quick
			<-ended
			<-l.slow
		case <-ended:
			<-l.quick
		}
	})
	return func() {
		if timer.Stop() {
			<-l.quick
		}
		close(ended)
	}, nil
}
