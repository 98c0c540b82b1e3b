package words

import (
	"testing"
	"time"
)

func TestRelativeIsNeverFarOff(t *testing.T) {
	now := time.Now()
	for span, want := range map[time.Duration]string{
		0: "just now", time.Second: "in a moment", -5 * time.Second: "5 seconds ago", 90 * time.Second: "in 90 seconds", time.Hour: "in 60 minutes",
		2*time.Hour - time.Second: "in 2 hours", -30 * time.Hour: "30 hours ago", 168*time.Hour - time.Minute: "in 7 days",
	} {
		if got := Relative(now.Add(span), now); got != want {
			t.Errorf("%s gives %q, want %q", span, got, want)
		}
	}
}
