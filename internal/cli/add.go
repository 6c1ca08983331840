package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

// addFlags are those of the two commands that make records, ban and allow.
type addFlags struct {
	route                string
	length, reason, file string
}

func banCommand() *cobra.Command {
	return addCommand(bansRoute, spec{
		site:  "Ban on this site only",
		use:   "ban (IP_OR_CIDR... | --import FILE) [--for DURATION] [--reason TEXT]",
		short: "Bans addresses or ranges on the running server",
		long: "A ban by hand binds every client and method, and no continue page lifts it.\n" +
			"An IPv6 address stands for its /64. The ban is stored before the command returns.",
	})
}

func allowCommand() *cobra.Command {
	return addCommand(allowedRoute, spec{
		site:  "Allow on this site only",
		use:   "allow (IP_OR_CIDR_OR_REFERENCE... | --import FILE) [--for DURATION] [--reason TEXT]",
		short: "Lets addresses or ranges in at once, as an allow line would",
		long: "It beats every ban and every deny line. A refusal's reference stands for the address that was refused,\n" +
			"and an IPv6 address for its /64. The allowance is stored before the command returns.",
	})
}

func addCommand(route string, s spec) *cobra.Command {
	f := &addFlags{route: route}
	s.maxArgs, s.run = math.MaxInt, f.run
	cmd := newCommand(s)
	cmd.Flags().StringVar(&f.length, "for", "", "How long, such as 12h or 7d (default: no end)")
	cmd.Flags().StringVar(&f.reason, "reason", "", "A note for yourself; the client never sees it")
	cmd.Flags().StringVar(&f.file, "import", "", "Take in a list of addresses, or what \""+route+" --format json\" printed; - is standard input")
	return cmd
}

func (f *addFlags) run(c *call) error {
	if (f.file == "") == (len(c.args) == 0) {
		return usageError(c.Command)
	}
	terms := admin.BanRequest{Site: c.server.site, Reason: f.reason}
	if c.Flags().Changed("for") {
		if err := terms.For.UnmarshalText([]byte(f.length)); err != nil {
			return fmt.Errorf("--for: %w", err)
		}
	}
	if f.file != "" {
		return f.importFile(c)
	}
	if f.route == bansRoute {
		// A stray word may be half of a note or a mistyped flag, so nothing is banned on such terms.
		for _, address := range c.args {
			if _, err := clientip.ParseRange(address); err != nil {
				return fmt.Errorf("%w; nothing was banned", err)
			}
		}
	}
	return f.addEach(c, terms)
}

// addEach goes on past an address that fails, and says what became of each.
func (f *addFlags) addEach(c *call, request admin.BanRequest) error {
	var failures []error
	outcomes := []admin.Outcome{}
	for _, request.Address = range c.args {
		body, _ := json.Marshal(request) // its values are plain
		outcome, err := ask[admin.Outcome](c.server, http.MethodPost, f.route, nil, bytes.NewReader(body))
		if err != nil {
			if len(c.args) > 1 {
				err = fmt.Errorf("%s: %w", request.Address, err)
			}
			failures = append(failures, err)
			continue
		}
		if outcomes = append(outcomes, outcome); c.format == textFormat {
			c.line("%s.", admin.TellBan(outcome.Ban).Title)
		}
		c.warn(outcome.Warnings...)
		if owner := sshClient(); f.route == bansRoute && outcome.Prefix.Contains(owner) {
			c.warn(fmt.Sprintf("This covers your own address, %s.", owner))
		}
	}
	switch {
	case c.format != jsonFormat:
	case len(c.args) > 1:
		failures = append(failures, printJSON(c, outcomes))
	case len(outcomes) == 1:
		return printJSON(c, outcomes[0])
	}
	return errors.Join(failures...)
}

// sshClient is where the owner has logged in from, or the zero address.
func sshClient() netip.Addr {
	client, _, _ := strings.Cut(os.Getenv("SSH_CONNECTION"), " ")
	addr, _ := netip.ParseAddr(client)
	return addr.Unmap()
}

func (f *addFlags) importFile(c *call) (err error) {
	var body []byte
	if f.file == "-" {
		body, err = io.ReadAll(c.InOrStdin())
	} else {
		body, err = os.ReadFile(f.file)
	}
	if err != nil {
		return err
	}
	query := url.Values{"reason": {f.reason}}
	if f.length != "" {
		query.Set("for", f.length)
	}
	result, err := ask[admin.Imported](c.server, http.MethodPost, f.route+"/import", query, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if owner := sshClient(); f.route == bansRoute && owner.IsValid() {
		if place := admin.Covering(bytes.NewReader(body), owner, time.Now()); place != "" {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s: This covers your own address, %s.", place, owner))
		}
	}
	defer c.warn(result.Warnings...)
	if c.format == jsonFormat {
		return printJSON(c, result)
	}
	c.line("%s imported: %d.", map[string]string{bansRoute: "Bans", allowedRoute: "Allowances"}[f.route], result.Imported)
	if result.Unchanged > 0 {
		c.line("Repeated, or in force for as long already: %d.", result.Unchanged)
	}
	if result.Ended > 0 {
		c.line("Left out, as they have ended: %d.", result.Ended)
	}
	if result.Skipped > 0 {
		c.line("Left out, as no ban binds them: %d.", result.Skipped)
	}
	return nil
}
