package cli

import (
	"net/netip"
	"strings"

	"github.com/spf13/pflag"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin/complain"
)

// The values of --format.
const (
	textFormat  = "text"
	jsonFormat  = "json"
	htmlFormat  = "html"
	plainFormat = "plain"
)

// flags are those of all subcommands. One that a subcommand does not take keeps its default.
type flags struct {
	format, site, address, config, adapter string
	robots, agent, method, logFormat       string
	length, reason, file, rdap             string
	from, options                          string
	headers, purposes, to, behind          []string
	verify, send, observe                  bool
	ip                                     netip.Addr
}

func (f *flags) defineFlags(formats []string) *pflag.FlagSet {
	set := new(pflag.FlagSet)
	set.StringVar(&f.format, "format", textFormat, "Output format: "+strings.Join(formats, ", "))
	set.StringVar(&f.site, "site", "", "Keep to this one site")
	set.StringVar(&f.address, "address", "", "The admin endpoint's address, if it is not the default")
	set.StringVarP(&f.config, "config", "c", "", "A Caddyfile or JSON config, for its admin endpoint or, in a dry run, its gatekeeper options")
	set.StringVarP(&f.adapter, "adapter", "a", "", "The config's adapter, as for caddy run")

	set.StringVar(&f.robots, "robots", "", "The robots.txt, as a file or a URL")
	set.StringVar(&f.agent, "agent", "", `The User-Agent; "" for none`)
	set.Func("ip", "The client's `address`", func(s string) error { return f.ip.UnmarshalText([]byte(s)) })
	set.StringVar(&f.method, "method", "GET", "The request's method")
	set.StringArrayVarP(&f.headers, "header", "H", nil, `Another header, as "Name: value"; may be repeated`)
	set.BoolVar(&f.verify, "verify", false, "Check crawlers' names over the network")
	set.StringVar(&f.logFormat, "log-format", "", "The server's log_format (nginx) or LogFormat (Apache), as its config has it")
	set.StringSliceVar(&f.purposes, "purpose", nil, "Only bots of this purpose, such as ai-training; may be repeated")

	set.String("since", "", `Begin at a time ("2030-03-04 12:00", in UTC), or that long ago (6h, 2d)`)
	set.Int("rows", 0, "Show this many rows of each list")
	set.BoolVar(&f.send, "send", false, "Deliver the scheduled report now, instead of printing")
	set.StringVar(&f.length, "for", "", "How long, such as 12h or 7d (default: no end)")
	set.StringVar(&f.reason, "reason", "", "A note for yourself; the client never sees it")
	set.StringVar(&f.file, "import", "", `Take in a list of addresses, or what "bans" or "allowed" printed as JSON; - is standard input`)
	set.StringVar(&f.rdap, "rdap", complain.DefaultServer, "The RDAP server's URL")

	set.StringVarP(&f.from, "from", "f", "", "A host name, served over HTTPS; or :8080 or 127.0.0.1:8080, for any host over HTTP")
	set.StringSliceVarP(&f.to, "to", "t", nil, "The site's own server, such as localhost:3000; may be repeated")
	set.BoolVar(&f.observe, "observe", false, "Refuse nobody, and report who would have been refused")
	set.StringSliceVar(&f.behind, "behind", nil, "The addresses or ranges of the proxies in front, or private_ranges")
	set.StringVar(&f.options, "options", "", "Caddyfile lines for the global gatekeeper block")
	return set
}
