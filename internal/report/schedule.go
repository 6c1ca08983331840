package report

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const (
	// fleetGrace is how long other servers are given to save the end of a period.
	fleetGrace = 20 * time.Second
	// maxNap is short, so that a clock that is set, or a machine that slept, delays a report little.
	maxNap = time.Minute
	// maxPause is the longest between two tries of a failing webhook.
	maxPause = 10 * time.Minute

	// A report that the webhook has yet to take is an empty note in the store, and is made again from the tallies.
	// The name holds the format's version, and the period's end and length in milliseconds.
	owedFolder = "owed-report/"
	owedName   = owedFolder + "1/%d/%d"
	// It is kept for maxOwed periods, but at least for an hour, and no longer than the tallies are.
	maxOwed, longestOwed = 30, 7 * 24 * time.Hour
)

// Schedule sends a report of all sites at the end of each period. Periods are
// counted from midnight UTC, not from the start of the process.
type Schedule struct {
	Every   time.Duration
	Dir     string  // empty: no files
	Webhook Webhook // without a URL: none
	State   *ScheduleState
	Source  *Source
	Now     func() time.Time
	Logger  *slog.Logger
	Board   *finding.Board // is told of failed deliveries
}

// ScheduleState is the part of a schedule that outlasts a reload.
type ScheduleState struct {
	// turn is held for the whole of a Run, and guards the rest.
	turn    chan struct{}
	done    period
	waiting bool // for the store, as has been logged
}

// NewScheduleState returns the state of a process that has sent nothing yet.
func NewScheduleState() *ScheduleState { return &ScheduleState{turn: make(chan struct{}, 1)} }

type period struct {
	end    time.Time
	length time.Duration
}

func (p period) query(now time.Time) Query {
	return Query{Now: now, Since: p.end.Add(-p.length), until: p.end}
}

// Run works until ctx ends. It begins once any earlier Run with the same state has
// ended, and first makes up for the last period, if nobody has reported on it.
func (s *Schedule) Run(ctx context.Context) {
	select {
	case s.State.turn <- struct{}{}:
		defer func() { <-s.State.turn }()
	case <-ctx.Done():
		return
	}
	retries := backoff.NewExponentialBackOff()
	retries.InitialInterval, retries.Multiplier, retries.MaxInterval = time.Second, 4, maxPause
	for began := s.Now(); ctx.Err() == nil; {
		var grace time.Duration
		if s.Source.Ledger.Shared() {
			grace = min(fleetGrace, s.Every/2)
		}
		last := period{s.Now().Add(-grace).Truncate(s.Every).UTC(), s.Every}
		if s.State.done.length != last.length || last.end.After(s.State.done.end) {
			s.settle(ctx, last, !last.end.After(began))
		}
		nap := maxNap
		if s.sendOwed(ctx) {
			retries.Reset()
		} else {
			nap = retries.NextBackOff()
		}
		select {
		case <-time.After(min(nap, last.end.Add(s.Every+grace).Sub(s.Now()))):
		case <-ctx.Done():
		}
	}
}

// settle writes a period's report and notes that the webhook is owed it, unless another server or an earlier process has.
func (s *Schedule) settle(ctx context.Context, p period, late bool) {
	// Once the claim is made nobody else will send the report, so a reload must not interrupt.
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	first, err := s.Source.Ledger.Claim(steady, fmt.Sprintf("report-%d-%d", p.length.Milliseconds(), p.end.UnixMilli()), 2*p.length+time.Minute)
	if err != nil && s.Source.Ledger.Shared() {
		if !s.State.waiting {
			s.Logger.Warn("the scheduled report waits for the store, which decides the server that sends it", "error", err)
		}
		s.State.waiting = true
		return
	}
	s.State.done, s.State.waiting = p, false
	if err == nil && !first {
		return
	}
	if late || s.Dir != "" {
		r, _ := s.Source.Report(context.WithoutCancel(ctx), p.query(s.Now())) // only a context that ends can fail it
		// Nothing is owed for a period in which the gate was not running.
		if late && r.Requests == 0 {
			return
		}
		_ = s.write(r) // the webhook may still work
	}
	if s.Webhook.URL != "" {
		name := fmt.Sprintf(owedName, p.end.UnixMilli(), p.length.Milliseconds())
		s.Source.Ledger.PutNote(ledger.Note{Name: name, Expires: s.Now().Add(min(max(maxOwed*p.length, time.Hour), longestOwed))})
		_ = s.Source.Ledger.Sync(steady) // until the store takes the note, it waits in memory
	}
}

// sendOwed posts the reports that the webhook has not had, the oldest first, and reports whether there is no need to try again.
func (s *Schedule) sendOwed(ctx context.Context) (settled bool) {
	if s.Webhook.URL == "" {
		return true
	}
	store := s.Source.Ledger
	owed, _ := store.Notes(ctx, owedFolder, s.Now()) // the rest are found once the store is back
	for _, note := range owed {
		var end, length int64
		if _, err := fmt.Sscanf(note.Name, owedName, &end, &length); err != nil {
			continue // a later version's
		}
		if store.Shared() {
			if mine, _ := store.Claim(ctx, note.Name, maxNap); !mine {
				continue
			}
		}
		r, err := s.Source.Report(ctx, period{time.UnixMilli(end).UTC(), time.Duration(length) * time.Millisecond}.query(s.Now()))
		if err != nil {
			return false
		}
		err = s.post(ctx, r)
		if _, permanent := errors.AsType[*backoff.PermanentError](err); err != nil && !permanent {
			return false
		}
		store.PutNote(ledger.Note{Name: note.Name, Expires: s.Now().Add(-time.Second)})
	}
	return true
}

func (s *Schedule) write(r *Report) error {
	if s.Dir == "" {
		return nil
	}
	return s.tell("to", "the report could not be written", writeFiles(s.Dir, r))
}

func (s *Schedule) post(ctx context.Context, r *Report) error {
	if s.Webhook.URL == "" {
		return nil
	}
	err := s.Webhook.send(ctx, r)
	if err != nil && ctx.Err() != nil {
		return ctx.Err() // no fault of the webhook's
	}
	return s.tell("webhook", "the report could not be sent to the webhook", err)
}

// tell has doctor show a failure until the next delivery by that option works, and returns it.
func (s *Schedule) tell(option, problem string, err error) error {
	f := finding.Finding{Code: finding.FailingReport, Subject: option}
	if err == nil {
		s.Board.Withdraw(f)
		return nil
	}
	s.Logger.Error(problem, "error", err)
	f.Problem = problem + ": " + text.Printable(err.Error())
	f.Fix = "Put that right, or correct `" + option + "` in the report block. To try it: caddy gatekeeper report --send"
	s.Board.Put(f)
	return fmt.Errorf("%s: %w", problem, err)
}

// Sent is where a report went.
type Sent struct {
	Dir     string `json:"to,omitempty"`
	Webhook bool   `json:"webhook"`
}

// SendNow delivers a report outside the schedule, by default of one period up to now.
// Somebody is waiting for the result, so it tries the webhook only once.
func (s *Schedule) SendNow(ctx context.Context, q Query) (Sent, error) {
	if q.Now = s.Now(); q.Since.IsZero() {
		q.Since = q.Now.Add(-s.Every).Truncate(time.Hour)
	}
	r, err := s.Source.Report(ctx, q)
	if err != nil {
		return Sent{}, err
	}
	return Sent{Dir: s.Dir, Webhook: s.Webhook.URL != ""}, errors.Join(s.write(r), s.post(ctx, r))
}
