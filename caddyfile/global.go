package caddyfile

import (
	"fmt"
	"strconv"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	lexer "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func parseGlobal(d *lexer.Dispenser, earlier any) (any, error) {
	d.Next()
	if earlier != nil {
		return nil, d.Err("the gatekeeper global option is given twice; accepted: one block")
	}
	if d.NextArg() {
		return nil, d.Errf("unexpected %q; accepted: gatekeeper, with its options in a block", d.Val())
	}
	app := new(plugin.App)
	err := readBlock(d, "global gatekeeper", []option{
		{usage: "defaults { the directive's options }", read: func(line *lexer.Dispenser) error {
			if line.NextArg() {
				return errUsage
			}
			app.Defaults = new(plugin.GateOptions)
			return readGate(httpcaddyfile.Helper{Dispenser: line}, "defaults", app.Defaults)
		}},
		list("resolvers IP[:PORT]...", &app.Resolvers, checkResolver),
		parsed("verify_timeout DURATION", &app.VerifyTimeout),
		{usage: "crawler NAME { ... }", repeats: true, read: func(line *lexer.Dispenser) error { return readCrawler(line, app) }},
		repeatable(list("catalog FILE_OR_URL...", &app.CatalogSources, plugin.CheckCatalogSource)),
		single("catalog_downloads on|off", func(value string) error {
			if value != "on" && value != "off" {
				return errUsage
			}
			app.CatalogDownloads = new(value == "on")
			return nil
		}),
		word("network_db FILE", &app.NetworkDB, nil),
		{usage: "store file [PATH]|memory|redis URL", read: func(line *lexer.Dispenser) error { return readStore(line, app) }},
		single("max_clients COUNT", func(value string) (err error) {
			if app.MaxClients, err = strconv.Atoi(value); err != nil {
				app.MaxClients = 0
			}
			return plugin.CheckMaxClients(app.MaxClients)
		}),
		{usage: "report { every, to, webhook }", read: func(line *lexer.Dispenser) error { return readReport(line, app) }},
		flag("anonymize", &app.Anonymize),
	})
	if err != nil {
		return nil, err
	}
	return httpcaddyfile.App{Name: "gatekeeper", Value: caddyconfig.JSON(app, nil)}, nil
}

func checkResolver(address string) error {
	verifier, err := verify.New(verify.Options{Resolvers: []string{address}})
	if err != nil {
		return fmt.Errorf("resolvers: %w", err)
	}
	verifier.Close()
	return nil
}

func readCrawler(line *lexer.Dispenser, app *plugin.App) error {
	args := line.RemainingArgs()
	if len(args) != 1 || args[0] == "" {
		return errUsage
	}
	crawler := plugin.Crawler{Name: args[0]}
	// Checking what has been read so far puts each error on the line that caused it.
	check := func(string) error {
		_, err := crawler.Amendment()
		return err
	}
	err := readBlock(line, "crawler", []option{
		list("token TOKEN...", &crawler.Tokens, check),
		parsed("purpose PURPOSE", &crawler.Purpose),
		repeatable(list("dns DOMAIN...", &crawler.DNS, check)),
		repeatable(list("addresses CIDR...", &crawler.Addresses, func(address string) error {
			_, err := plugin.Crawler{Name: crawler.Name, Addresses: []string{address}}.Amendment()
			return err
		})),
		repeatable(list("address_list URL...", &crawler.AddressLists, check)),
		word("signature_agent URL", &crawler.SignatureAgent, check),
	})
	if err != nil {
		return err
	}
	app.Crawlers = append(app.Crawlers, crawler)
	_, err = app.Catalog()
	return err
}

func readStore(line *lexer.Dispenser, app *plugin.App) error {
	args, err := values(line, 1, 2)
	if err != nil {
		return err
	}
	app.Store = &plugin.Store{Type: plugin.StoreType(args[0])}
	if len(args) == 2 && app.Store.Type == plugin.RedisStore {
		app.Store.URL = args[1]
	} else if len(args) == 2 {
		app.Store.Path = args[1]
	}
	return app.Store.Check()
}

func readReport(line *lexer.Dispenser, app *plugin.App) error {
	if line.NextArg() {
		return errUsage
	}
	app.Report = new(plugin.Report)
	err := readBlock(line, "report", []option{
		parsed("every DURATION", &app.Report.Every),
		word("to DIR", &app.Report.To, func(dir string) error { return plugin.Report{To: dir}.Check() }),
		{usage: "webhook URL [json | text]", read: func(line *lexer.Dispenser) error {
			args, err := values(line, 1, 2)
			if err != nil {
				return err
			}
			if app.Report.Webhook = args[0]; len(args) == 2 {
				app.Report.WebhookFormat = report.WebhookFormat(args[1])
			}
			return app.Report.Check()
		}},
	})
	if err != nil {
		return err
	}
	return app.Report.Check()
}
