package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

func check(c *call) error {
	if !c.Flags().Changed("agent") {
		return errors.New(`give the User-Agent with --agent; for a request without one, write --agent ""`)
	}
	v, err := c.visit(c.args[0])
	if err != nil {
		return err
	}
	runner, err := c.runner(true)
	if err != nil {
		return err
	}
	defer runner.Close()
	if hosts := runner.Hosts(); v.Host == "" && len(hosts) > 1 {
		return fmt.Errorf("the config guards several hosts; give a whole URL, such as https://%s%s", hosts[0], v.Target)
	} else if v.Host == "" && len(hosts) == 1 {
		v.Host = hosts[0]
	}
	applied, err := runner.Judge(c.Context(), v)
	if err != nil {
		return err
	}
	if applied == nil {
		return fmt.Errorf("no gatekeeper in the config guards %s", c.args[0])
	}
	result := explain(c.Context(), runner.Directory, applied, v)
	result.print(c, v)
	return findingIf(v.Outcome == reason.Refused, c.json(result))
}

func (f *flags) visit(rawURL string) (*visit.Visit, error) {
	v := &visit.Visit{Request: visit.Request{
		Time: time.Now(), Method: strings.ToUpper(f.method), UserAgent: strings.TrimSpace(f.agent), Header: http.Header{},
		Peer: f.ip.Unmap().WithZone(""),
	}}
	v.Target, _, _ = strings.Cut(rawURL, "#")
	if isURL(rawURL) {
		parsed, err := url.Parse(rawURL)
		if err != nil {
			return nil, err
		}
		v.Host, v.Target, v.HTTPS = parsed.Host, parsed.RequestURI(), parsed.Scheme == "https"
	} else if !strings.HasPrefix(rawURL, "/") {
		return nil, fmt.Errorf("bad URL %q; accepted: https://example.com/page, or a path such as /page", rawURL)
	}
	for _, header := range f.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return nil, fmt.Errorf(`bad --header %q; accepted: "Name: value"`, header)
		}
		v.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	// A browser's looks are judged only if its headers are given, since it would otherwise seem to lack them all.
	v.Partial = !v.Has(visit.FetchMode) && !v.Has(visit.Accept)
	if v.UserAgent = cmp.Or(v.UserAgent, v.Get(visit.UserAgent)); v.UserAgent != "" {
		v.Header.Set(string(visit.UserAgent), v.UserAgent)
	}
	return v, nil
}
