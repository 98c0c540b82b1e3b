package reconcile

import (
	"errors"
	"slices"
	"strings"

	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

// Describe adds the leadership and the problems in the cluster to the status.
func (l *Loop) Describe(s *status.Status) {
	s.Kubernetes = &status.Kubernetes{Leader: true, Problems: append([]string{}, *l.problems.Load()...)}
	if l.election != nil {
		election := l.election.State()
		s.Kubernetes.Leader = election.Term != nil
		s.Kubernetes.Problems = append(s.Kubernetes.Problems, problemLines(errors.Join(election.Problem, l.peers.State().Problem))...)
	}
}

// setProblems replaces the problems of the previous round, and logs those that are new.
func (l *Loop) setProblems(err error) {
	problems := problemLines(err)
	for _, problem := range problems {
		if !slices.Contains(*l.problems.Load(), problem) {
			l.log.Warn("a problem in the cluster; polling and serving go on", "problem", problem)
		}
	}
	l.problems.Store(&problems)
}

// problemLines splits joined errors into sorted, distinct lines that are safe to show.
func problemLines(err error) []string {
	if err == nil {
		return nil
	}
	lines := lists.Map(strings.Split(err.Error(), "\n"), redact.Line)
	slices.Sort(lines)
	return slices.Compact(lines)
}
