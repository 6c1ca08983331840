package caddyfile

import (
	"strconv"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	lexer "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

func parseGlobal(d *lexer.Dispenser, earlier any) (any, error) {
	if earlier != nil {
		d.Next()
		return nil, d.Err("the gatekeeper global option is given twice; accepted: one block")
	}
	app := new(plugin.App)
	err := block("gatekeeper, with its options in a block", app.Check,
		gateBlock(httpcaddyfile.Helper{Dispenser: d}, "defaults { the directive's options }", &app.Defaults),
		list("resolvers IP[:PORT]...", &app.Resolvers),
		single("verify_timeout DURATION", &app.VerifyTimeout),
		crawlerOption(&app.Crawlers),
		repeatable(list("catalog FILE_OR_URL...", &app.CatalogSources)),
		words("catalog_downloads on|off", 1, 1, func(args []string) error {
			if args[0] != "on" && args[0] != "off" {
				return errUsage
			}
			app.CatalogDownloads = new(args[0] == "on")
			return nil
		}),
		single("network_db FILE", &app.NetworkDB),
		storeOption(&app.Store),
		words("max_clients COUNT, a whole number from 1", 1, 1, func(args []string) (err error) {
			if app.MaxClients, err = strconv.Atoi(args[0]); err != nil || app.MaxClients < 1 {
				return errUsage
			}
			return nil
		}),
		reportOption(&app.Report),
		flag("anonymize", &app.Anonymize),
	).parse(d, nil)
	return httpcaddyfile.App{Name: "gatekeeper", Value: caddyconfig.JSON(app, nil)}, err
}

func crawlerOption(to *[]agent.Amendment) option {
	const usage = "crawler NAME { ... }"
	return option{usage: usage, repeats: true, read: func(line *lexer.Dispenser) error {
		var c agent.Amendment
		if !line.Args(&c.Name) || c.Name == "" {
			return errUsage
		}
		err := block(usage, c.CheckProof,
			list("token TOKEN...", &c.Tokens),
			single("purpose PURPOSE", &c.Purpose),
			repeatable(list("dns DOMAIN...", &c.DNS)),
			repeatable(list("addresses CIDR...", &c.Addresses)),
			repeatable(list("address_list URL...", &c.AddressLists)),
			single("signature_agent URL", &c.SignatureAgent),
		).read(line)
		*to = append(*to, c)
		return err
	}}
}

func storeOption(s *plugin.Store) option {
	return words("store file [PATH]|memory|redis URL", 1, 2, func(args []string) error {
		s.Type = plugin.StoreType(args[0])
		if len(args) == 2 && s.Type == plugin.RedisStore {
			s.URL = args[1]
		} else if len(args) == 2 {
			s.Path = args[1]
		}
		return nil
	})
}

func reportOption(r *plugin.Report) option {
	return nonEmpty(r, block("report { every, to, webhook }", r.Check,
		single("every DURATION", &r.Every),
		single("to DIR", &r.To),
		words("webhook URL [json | text]", 1, 2, func(args []string) error {
			if r.Webhook = args[0]; len(args) == 2 {
				r.WebhookFormat = report.WebhookFormat(args[1])
			}
			return nil
		}),
	))
}
