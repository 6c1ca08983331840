package rules

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
)

func TestFetch(t *testing.T) {
	const file = "User-agent: *\nDisallow: /a\n"
	answer := func(status, redirects int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if hop, _ := strconv.Atoi(r.URL.RawQuery); hop < redirects {
				http.Redirect(w, r, "/robots.txt?"+strconv.Itoa(hop+1), http.StatusFound)
				return
			}
			if r.URL.Path != "/robots.txt" || r.UserAgent() != userAgent {
				t.Errorf("%q asked for %s", r.UserAgent(), r.URL)
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, file)
		}
	}
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for {
			if _, err := io.WriteString(w, file); err != nil {
				return
			}
		}
	}
	cutShort := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "999")
		_, _ = io.WriteString(w, file)
	}
	for name, c := range map[string]struct {
		handler        http.HandlerFunc
		status         int
		allowA, allowB bool
	}{
		"found":          {answer(200, 0), 200, false, true},
		"five redirects": {answer(200, 5), 200, false, true},
		"six redirects":  {answer(200, 6), 302, true, true},
		"missing":        {answer(404, 0), 404, true, true},
		"forbidden":      {answer(403, 0), 403, true, true},
		"server error":   {answer(503, 0), 503, false, false},
		"endless":        {endless, 200, false, true},
		"cut short":      {cutShort, 200, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.handler)
			defer server.Close()
			got, err := Fetch(t.Context(), nil, server.URL+"/some/page?9#top")
			if (err == nil) != c.allowB {
				t.Errorf("error = %v", err)
			}
			if got.Status != c.status || got.Time.IsZero() || got.File.Allowed("x", "/a") != c.allowA || got.File.Allowed("x", "/b") != c.allowB {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestFetchKeepsTheCallersLimits(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	defer server.Close()
	stay := errors.New("no redirects")
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return stay }}
	if _, err := Fetch(t.Context(), client, server.URL); !errors.Is(err, stay) {
		t.Errorf("redirect policy: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Fetch(ctx, nil, server.URL); !errors.Is(err, context.Canceled) {
		t.Errorf("context: %v", err)
	}
}

func TestFetchRejectsWhatIsNoWebURL(t *testing.T) {
	for _, url := range []string{"", "robots.txt", "http://", "ftp://", "%"} {
		if got, err := Fetch(t.Context(), nil, url); got != nil || err == nil {
			t.Errorf("%q: %v, %v", url, got, err)
		}
	}
}
