package config

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files, and a schedule may name a zone.

	"github.com/robfig/cron/v3"
)

const defaultInterval = 10 * time.Minute

// Poll says when a source is polled. With neither field set, it is every ten minutes.
type Poll struct {
	Interval *time.Duration `mapstructure:"interval"`
	Schedule string         `mapstructure:"schedule"`
}

// Parse returns the times to poll at. An error starts with the key at fault.
func (p Poll) Parse() (cron.Schedule, error) {
	switch {
	case p.Interval != nil && p.Schedule != "":
		return nil, errors.New("interval: set either interval or schedule, not both")
	case p.Interval != nil && *p.Interval < time.Second:
		return nil, fmt.Errorf("interval: %s is too short; use at least 1s", *p.Interval)
	case p.Interval != nil:
		return cron.Every(*p.Interval), nil
	case p.Schedule == "":
		return cron.Every(defaultInterval), nil
	}
	schedule, err := parseCron(strings.Join(strings.Fields(p.Schedule), " "))
	if err != nil {
		return nil, fmt.Errorf(`schedule: %q: %w; write five fields, such as "0 2 * * *"`, p.Schedule, err)
	}
	return schedule, nil
}

func parseCron(spec string) (cron.Schedule, error) {
	// cron panics on a zone with nothing after it, and rounds a bad @every up to one second.
	if strings.Contains(spec, "TZ=") && !strings.Contains(spec, " ") {
		return nil, errors.New("only a time zone is given")
	}
	if _, every, found := strings.Cut(spec, "@every "); found {
		if delay, err := time.ParseDuration(every); err == nil && delay < time.Second {
			return nil, errors.New("it must be at least 1s")
		}
	}
	schedule, err := cron.ParseStandard(spec)
	if err == nil && schedule.Next(time.Now()).IsZero() {
		return nil, errors.New("that date never comes")
	}
	return schedule, err
}
