package harness

import (
	"encoding/json"
	"net/url"
	"time"

	"catalogsync/internal/report/explain"
)

// Explain returns the daemon's answer about CATALOG/PACKAGE[@VERSION].
func (d *Daemon) Explain(subject string) explain.Answer {
	d.t.Helper()
	question, err := explain.ParseQuestion(subject)
	Check(d.t, err)
	query := url.Values{"catalog": {question.Catalog}, "package": {question.Package}, "version": {question.Version}}
	var answer explain.Answer
	Check(d.t, json.Unmarshal([]byte(d.Get("/api/v1/explain?"+query.Encode())), &answer))
	return answer
}

// FirstSeen returns when the daemon first saw CATALOG/PACKAGE@VERSION, which is zero if that counts as old.
func (d *Daemon) FirstSeen(subject string) time.Time {
	d.t.Helper()
	return d.Explain(subject).FirstSeen
}
