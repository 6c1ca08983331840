package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/spf13/pflag"
)

func proxy(c *call) (err error) {
	if len(c.args) > 0 && len(c.behind) == 0 {
		return c.usageError()
	}
	c.behind = append(c.behind, c.args...)
	c.Flags().VisitAll(func(flag *pflag.Flag) {
		name := "GATEKEEPER_" + strings.ToUpper(flag.Name)
		if value := strings.TrimSpace(os.Getenv(name)); value != "" && !flag.Changed && flag.Value.Set(value) != nil {
			err = fmt.Errorf("%s cannot be %q; accepted: what --%s takes, which for a switch is true or false", name, value, flag.Name)
		}
	})
	caddyfile, badFlag := c.proxyCaddyfile()
	if err = cmp.Or(err, badFlag); err != nil {
		return err
	}
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), map[string]any{"filename": "flags"})
	if err != nil {
		return err
	}
	caddy.TrapSignals()
	if err := caddy.Load(config, true); err != nil {
		return err
	}
	caddy.Log().Sugar().Infow("guarding the site", "from", c.from, "to", c.to, "observe", c.observe)
	select {} // a signal ends the process
}

// proxyCaddyfile returns the config that the flags stand for. The admin endpoint stays on, for `why`, `report` and `ban`.
func (f *flags) proxyCaddyfile() (string, error) {
	to, behind := strings.Fields(strings.Join(f.to, " ")), strings.Fields(strings.Join(f.behind, " "))
	if f.from == "" || len(to) == 0 {
		return "", errors.New("give --from and --to, or GATEKEEPER_FROM and GATEKEEPER_TO; for instance --from :8080 --to localhost:3000")
	}
	from, err := httpcaddyfile.ParseAddress(f.from)
	if err != nil || from.Path != "" || strings.ContainsAny(f.from, " \t\n") || strings.Trim(f.from, "0123456789") == "" {
		return "", fmt.Errorf("bad --from %q; accepted: one address with no path, such as example.com or :8080", f.from)
	}
	site, bind, servers, observe := f.from, "", "", ""
	// A proxy on this machine passes on the site's own host name, and nobody else should get in.
	if ip, _ := netip.ParseAddr(from.Host); from.Scheme != "https" && (ip.IsLoopback() || ip.IsUnspecified()) {
		site, bind = "http://:"+cmp.Or(from.Port, "80"), "bind "+from.Host
	}
	for _, proxy := range behind {
		if _, err := caddyhttp.CIDRExpressionToPrefix(proxy); err != nil && proxy != "private_ranges" {
			return "", fmt.Errorf("bad --behind %q; accepted: an IP address, a CIDR range, or private_ranges", proxy)
		}
		servers = "servers {\ntrusted_proxies static " + strings.Join(behind, " ") + "\ntrusted_proxies_strict\n}"
	}
	if f.observe {
		observe = "observe"
	}
	return strings.Join([]string{
		"{", "gatekeeper {", f.options, "}", "persist_config off", servers, "}",
		site + " {", bind, "gatekeeper {", observe, "}", "reverse_proxy " + strings.Join(to, " "), "}",
	}, "\n"), nil
}
