package report

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	tt "github.com/caddygatekeeper/caddy-gatekeeper/internal/tally/tallytest"
)

// inbox stands in for the network, which a bubble's clock cannot wait for.
type inbox struct {
	mu       sync.Mutex
	statuses []int // of the next answers; 200 after those
	attempts int
	requests []int64
}

func newInbox(t *testing.T, statuses ...int) *inbox {
	in, transport := &inbox{statuses: statuses}, webhookClient.Transport
	webhookClient.Transport = in
	t.Cleanup(func() { webhookClient.Transport = transport })
	return in
}

func (in *inbox) RoundTrip(request *http.Request) (*http.Response, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	var r Report
	err := json.NewDecoder(request.Body).Decode(&r)
	response := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	if in.attempts++; len(in.statuses) > 0 {
		response.StatusCode, in.statuses = in.statuses[0], in.statuses[1:]
	} else {
		in.requests = append(in.requests, r.Requests)
	}
	return response, err
}

func (in *inbox) String() string {
	synctest.Wait()
	in.mu.Lock()
	defer in.mu.Unlock()
	return fmt.Sprint(in.requests, " in ", in.attempts)
}

func hourly(log io.Writer) Schedule {
	return Schedule{
		Every: time.Hour, Webhook: Webhook{URL: "http://127.0.0.1/hooks/s3cret"}, State: NewScheduleState(),
		Source: &Source{Tally: tally.New(), Ledger: tt.NewLedger()},
		Now:    time.Now, Logger: slog.New(slog.NewTextHandler(log, nil)), Board: finding.NewBoard(slog.New(slog.DiscardHandler)),
	}
}

func start(t *testing.T, s Schedule) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	synctest.Wait()
	return stop
}

func TestReloadsNeitherRepeatNorSkipAReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, s := newInbox(t), hourly(io.Discard)
		s.Dir = filepath.Join(t.TempDir(), "new")
		for range 8 {
			stop := start(t, s)
			tt.Reader().At(time.Now()).Record(s.Source.Tally, 1)
			time.Sleep(20 * time.Minute)
			stop()
			time.Sleep(5 * time.Minute)
		}
		start(t, s)
		equal(t, "reports", in.String(), "[3 2 3] in 3")
		files, _ := os.ReadDir(s.Dir)
		equal(t, "files", len(files), 9)
		equal(t, "name", files[0].Name(), "gatekeeper-20000101T010000Z.html")
	})
}

func TestAFleetSendsOneReportOfAllItsServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, store := newInbox(t), tt.NewFleetStore()
		for range 3 {
			s := hourly(io.Discard)
			s.Source.Ledger = store.Join(t)
			start(t, s)
			tt.Reader().At(time.Now()).Record(s.Source.Tally, 2)
			s.Source.Tally.Save(s.Source.Ledger, time.Now())
		}
		time.Sleep(59 * time.Minute)
		store.SetDown(true)
		time.Sleep(5 * time.Minute)
		equal(t, "while the store is down", in.String(), "[] in 0")
		store.SetDown(false)
		time.Sleep(5 * time.Minute)
		equal(t, "afterwards", in.String(), "[6] in 1")
	})
}

func TestAnOutageOfTheStoreIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		s, store := hourly(&log), tt.NewFleetStore()
		s.Source.Ledger, s.Webhook = store.Join(t), Webhook{}
		stop := start(t, s)
		for range 2 {
			store.SetDown(true)
			time.Sleep(90 * time.Minute)
			store.SetDown(false)
			time.Sleep(5 * time.Minute)
		}
		stop()
		equal(t, "warnings", strings.Count(log.String(), "waits for the store"), 2)
	})
}

func TestWebhookRetries(t *testing.T) {
	for want, statuses := range map[string][]int{"[0] in 3": {503, 429}, "[] in 1": {404}, "[0] in 7": {500, 500, 500, 500, 500, 500}} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			in := newInbox(t, statuses...)
			stop := start(t, hourly(&log))
			time.Sleep(110 * time.Minute)
			stop()
			equal(t, "reports", in.String(), want)
			equal(t, "logged", strings.Contains(log.String(), "could not be sent"), true)
			equal(t, "secret", strings.Contains(log.String(), "s3cret"), false)
		})
	}
}

func TestADeliveryGoesOnAfterAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, s := newInbox(t, 503), hourly(io.Discard)
		stop := start(t, s)
		time.Sleep(time.Hour + time.Millisecond)
		start(t, s)
		stop()
		equal(t, "reports", in.String(), "[0] in 2")
	})
}

func TestWebhookErrorsHoldNoPartOfTheURL(t *testing.T) {
	redirects := httptest.NewServer(http.RedirectHandler("/s3cret", http.StatusFound))
	defer redirects.Close()
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	for _, url := range []string{redirects.URL + "/s3cret", hangsUp.URL + "/?key=s3cret", "://s3cret"} {
		if err := (Webhook{URL: url}).send(t.Context(), &Report{}); err == nil || strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), "127.") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAFleetSendsEachOwedReportOnceWhenTheWebhookIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, store := newInbox(t, slices.Repeat([]int{500}, 1000)...), tt.NewFleetStore()
		for range 2 {
			s := hourly(io.Discard)
			s.Source.Ledger = store.Join(t)
			start(t, s)
			tt.Reader().At(time.Now()).Record(s.Source.Tally, 2)
			s.Source.Tally.Save(s.Source.Ledger, time.Now())
		}
		time.Sleep(130 * time.Minute)
		in.mu.Lock()
		in.statuses, in.attempts = nil, 0
		in.mu.Unlock()
		time.Sleep(40 * time.Minute)
		if got := in.String(); got != "[4 0] in 2" && got != "[0 4] in 2" {
			t.Errorf("got %s", got)
		}
	})
}
