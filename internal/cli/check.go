package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

type checkFlags struct {
	gateFlags
	agent, ip, method string
	headers           []string
}

func checkCommand() *cobra.Command {
	f := new(checkFlags)
	cmd := newCommand(spec{
		use:   "check --robots FILE_OR_URL --agent UA [--ip IP] URL",
		short: "Explains one decision, step by step",
		long: "It judges a first request, so bans and counts play no part. With --ip it checks the\n" +
			"claimed name over the network. To judge a browser's looks, give all its headers with -H,\n" +
			"Accept among them, and an https URL. Exits with 0 if served or flagged, 1 if refused, and 2 on an error.",
		minArgs: 1, maxArgs: 1, run: f.check,
	})
	f.add(cmd)
	cmd.Flags().StringVar(&f.agent, "agent", "", `The User-Agent; "" for none`)
	cmd.Flags().StringVar(&f.ip, "ip", "", "The client's address")
	cmd.Flags().StringVar(&f.method, "method", http.MethodGet, "The request's method")
	cmd.Flags().StringArrayVarP(&f.headers, "header", "H", nil, `Another header, as "Name: value"; may be repeated`)
	return cmd
}

func (f *checkFlags) check(c *call) error {
	if !c.Flags().Changed("agent") {
		return errors.New(`give the User-Agent with --agent; for a request without one, write --agent ""`)
	}
	v, host, err := f.visit(c.args[0])
	if err != nil {
		return err
	}
	runner, err := f.runner(c, true)
	if err != nil {
		return err
	}
	defer runner.Close()
	if hosts := runner.Hosts(); host == "" && len(hosts) > 1 {
		return fmt.Errorf("the config guards several hosts; give a whole URL, such as https://%s%s", hosts[0], v.Target)
	} else if host == "" && len(hosts) == 1 {
		host = hosts[0]
	}
	applied, err := runner.Judge(c.Context(), v, host, "")
	if err != nil {
		return err
	}
	if applied == nil {
		return fmt.Errorf("no gatekeeper in the config guards %s", c.args[0])
	}
	result := explain(c.Context(), runner.Directory, applied, v)
	return findingIf(v.Outcome == reason.Refused, show(c, result, func() { result.print(c) }))
}

func (f *checkFlags) visit(rawURL string) (v *visit.Visit, host string, err error) {
	v = &visit.Visit{Request: visit.Request{
		Time: time.Now(), Method: strings.ToUpper(f.method), UserAgent: strings.TrimSpace(f.agent), Header: http.Header{},
	}}
	v.Target, _, _ = strings.Cut(rawURL, "#")
	if isURL(rawURL) {
		parsed, err := url.Parse(rawURL)
		if err != nil {
			return nil, "", err
		}
		host, v.Target, v.HTTPS = parsed.Host, parsed.RequestURI(), parsed.Scheme == "https"
	} else if !strings.HasPrefix(rawURL, "/") {
		return nil, "", fmt.Errorf("bad URL %q; accepted: https://example.com/page, or a path such as /page", rawURL)
	}
	if f.ip != "" {
		addr, err := netip.ParseAddr(f.ip)
		if err != nil {
			return nil, "", fmt.Errorf("bad --ip %q; accepted: an IPv4 or IPv6 address", f.ip)
		}
		v.Peer = addr.Unmap().WithZone("")
	}
	for _, header := range f.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return nil, "", fmt.Errorf(`bad --header %q; accepted: "Name: value"`, header)
		}
		v.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	// A browser's looks are judged only if its headers are given, since it would otherwise seem to lack them all.
	v.Partial = !v.Has(visit.FetchMode) && !v.Has(visit.Accept)
	if v.UserAgent = cmp.Or(v.UserAgent, v.Get(visit.UserAgent)); v.UserAgent != "" {
		v.Header.Set(string(visit.UserAgent), v.UserAgent)
	}
	return v, host, nil
}
