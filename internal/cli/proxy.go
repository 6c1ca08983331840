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
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

type proxyFlags struct {
	from, options string
	to, behind    []string
	observe       bool
}

func proxyCommand() *cobra.Command {
	var f proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy --from ADDRESS --to UPSTREAM [--observe] [--behind CIDR...]",
		Short: "Guards one site with no config file",
		Long: "Guards one site with no config file.\n\n" +
			"A flag that is not given is read from the environment: --to from GATEKEEPER_TO, and so on.",
		DisableFlagsInUseLine: true,
		RunE:                  func(cmd *cobra.Command, args []string) error { return exit(cmd, f.run(cmd, args)) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.from, "from", "f", "", "A host name, served over HTTPS; or :8080 or 127.0.0.1:8080, for any host over HTTP")
	flags.StringSliceVarP(&f.to, "to", "t", nil, "The site's own server, such as localhost:3000; may be repeated")
	flags.BoolVar(&f.observe, "observe", false, "Refuse nobody, and report who would have been refused")
	flags.StringSliceVar(&f.behind, "behind", nil, "The addresses or ranges of the proxies in front, or private_ranges")
	flags.StringVar(&f.options, "options", "", "Caddyfile lines for the global gatekeeper block")
	return cmd
}

func (f *proxyFlags) run(cmd *cobra.Command, args []string) (err error) {
	if len(args) > 0 && len(f.behind) == 0 {
		return usageError(cmd)
	}
	f.behind = append(f.behind, args...)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		name := "GATEKEEPER_" + strings.ToUpper(flag.Name)
		if value := strings.TrimSpace(os.Getenv(name)); value != "" && !flag.Changed && flag.Value.Set(value) != nil {
			err = fmt.Errorf("%s cannot be %q; accepted: what --%s takes, which for a switch is true or false", name, value, flag.Name)
		}
	})
	caddyfile, badFlag := f.caddyfile()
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
	caddy.Log().Sugar().Infow("guarding the site", "from", f.from, "to", f.to, "observe", f.observe)
	select {} // a signal ends the process
}

// caddyfile returns the config that the flags stand for. The admin endpoint stays on, for `why`, `report` and `ban`.
func (f *proxyFlags) caddyfile() (string, error) {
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
