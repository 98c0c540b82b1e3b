package replica

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// longestRetry is the longest that a replica waits between two tries.
const longestRetry = retryPeriod * 22 / 10

type candidate struct {
	*Election
	*connection
	// toldLeading is what the daemon was last told.
	toldLeading atomic.Bool
	stop        func()
}

func startCandidate(t *testing.T, server *apiServer, identity string) *candidate {
	c := &candidate{connection: &connection{server: server}}
	c.Election = NewElection(c.connection, identity, c.toldLeading.Store, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	c.stop = func() { cancel(); running.Wait() }
	t.Cleanup(c.stop)
	synctest.Wait()
	return c
}

func (c *candidate) expectLeading(t *testing.T, want bool) {
	t.Helper()
	synctest.Wait()
	if hasTerm, told := c.State().Term != nil, c.toldLeading.Load(); hasTerm != want || told != want {
		t.Fatalf("%s: has a term: %t, told the daemon that it leads: %t, want %t", c.lock.identity, hasTerm, told, want)
	}
}

// withTwoReplicas runs a test on a fake clock, from the moment of the leader's first write.
func withTwoReplicas(t *testing.T, test func(t *testing.T, server *apiServer, leader, follower *candidate)) {
	synctest.Test(t, func(t *testing.T) {
		server := &apiServer{}
		leader := startCandidate(t, server, "first")
		follower := startCandidate(t, server, "second")
		leader.expectLeading(t, true)
		test(t, server, leader, follower)
	})
}

func TestAFollowerKnowsThatAnotherLeadsUntilItIsCutOff(t *testing.T) {
	withTwoReplicas(t, func(t *testing.T, _ *apiServer, leader, follower *candidate) {
		term := leader.State().Term
		time.Sleep(time.Minute)
		if got := leader.State(); got != (ElectionState{Term: term}) {
			t.Errorf("the leader: %+v", got)
		}
		for _, step := range []struct {
			faults faults
			want   ElectionState
		}{
			{faults{}, ElectionState{AnotherLeads: true}},
			{faults{refuse: true}, ElectionState{Problem: errRefused}},
			{faults{hang: true}, ElectionState{Problem: context.DeadlineExceeded}},
			{faults{}, ElectionState{AnotherLeads: true}},
		} {
			follower.setFaults(step.faults)
			time.Sleep(leaseDuration)
			if got := follower.State(); got != step.want {
				t.Errorf("with %+v: got %+v, want %+v", step.faults, got, step.want)
			}
		}
	})
}

func TestALeaderThatIsCutOffStopsBeforeAnotherStartsAndCampaignsAgain(t *testing.T) {
	for name, outage := range map[string]faults{"refused": {refuse: true}, "silent": {hang: true}} {
		t.Run(name, func(t *testing.T) {
			withTwoReplicas(t, func(t *testing.T, _ *apiServer, leader, follower *candidate) {
				term := leader.State().Term
				leader.setFaults(outage)
				time.Sleep(renewDeadline)
				leader.expectLeading(t, false)
				follower.expectLeading(t, false)
				if term.Err() == nil || leader.State().Problem == nil {
					t.Fatalf("the term's error is %v, and the problem is %v", term.Err(), leader.State().Problem)
				}
				time.Sleep(leaseDuration - renewDeadline + 2*longestRetry)
				follower.expectLeading(t, true)

				leader.setFaults(faults{})
				follower.stop()
				time.Sleep(lockTimeout + longestRetry)
				leader.expectLeading(t, true)
				if problem := leader.State().Problem; problem != nil {
					t.Errorf("after the outage: %v", problem)
				}
			})
		})
	}
}

func TestASlowReplyDoesNotLengthenTheTerm(t *testing.T) {
	withTwoReplicas(t, func(t *testing.T, _ *apiServer, leader, _ *candidate) {
		leader.setFaults(faults{replyDelay: 4 * time.Second})
		time.Sleep(retryPeriod)
		synctest.Wait() // The renewal has taken effect, and its reply is on the way.
		leader.setFaults(faults{refuse: true})
		time.Sleep(renewDeadline)
		leader.expectLeading(t, false)
	})
}

func TestAShortOutageDoesNotEndTheTerm(t *testing.T) {
	withTwoReplicas(t, func(t *testing.T, _ *apiServer, leader, _ *candidate) {
		term := leader.State().Term
		leader.setFaults(faults{refuse: true})
		time.Sleep(5 * time.Second)
		if problem := leader.State().Problem; !errors.Is(problem, errRefused) {
			t.Errorf("in the outage: %v", problem)
		}
		leader.setFaults(faults{})
		time.Sleep(time.Minute)
		if got := leader.State(); got != (ElectionState{Term: term}) {
			t.Errorf("after the outage: %+v", got)
		}
	})
}

func TestALeaderStopsAsSoonAsItSeesAnotherHolder(t *testing.T) {
	withTwoReplicas(t, func(t *testing.T, server *apiServer, leader, _ *candidate) {
		server.edit(func() { server.lease.Spec.HolderIdentity = "third" })
		time.Sleep(retryPeriod)
		leader.expectLeading(t, false)
		leader.stop()
		if holder := server.holder(); holder != "third" {
			t.Errorf("the holder is %q", holder)
		}
	})
}

func TestADeletedLeaseStaysWithItsHolder(t *testing.T) {
	withTwoReplicas(t, func(t *testing.T, server *apiServer, leader, follower *candidate) {
		term := leader.State().Term
		// The outage makes the follower the first to find the Lease gone.
		leader.setFaults(faults{refuse: true})
		server.edit(func() { server.lease = nil })
		time.Sleep(longestRetry)
		follower.expectLeading(t, false)
		leader.setFaults(faults{})
		time.Sleep(time.Minute)
		if term.Err() != nil || server.holder() != "first" {
			t.Errorf("the term's error is %v, and the holder is %q", term.Err(), server.holder())
		}

		leader.setFaults(faults{refuse: true})
		server.edit(func() { server.lease = nil })
		time.Sleep(leaseDuration + longestRetry)
		follower.expectLeading(t, true)
	})
}

func TestShutdownReleasesTheLease(t *testing.T) {
	withTwoReplicas(t, func(t *testing.T, _ *apiServer, leader, follower *candidate) {
		leader.stop()
		leader.expectLeading(t, false)
		time.Sleep(longestRetry)
		follower.expectLeading(t, true)

		follower.setFaults(faults{hang: true})
		began := time.Now()
		follower.stop()
		if took := time.Since(began); took > releaseTimeout {
			t.Errorf("a silent API server held up the shutdown for %s", took)
		}
	})
}
