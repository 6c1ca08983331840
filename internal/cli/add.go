package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

// add goes on past an address that fails, and says what became of each.
func (k kind) add(c *call) error {
	request := admin.BanRequest{Reason: c.reason}
	if c.Flags().Changed("for") {
		if err := request.For.UnmarshalText([]byte(c.length)); err != nil {
			return fmt.Errorf("--for: %w", err)
		}
	}
	if (c.file == "") == (len(c.args) == 0) {
		return c.usageError()
	} else if c.file != "" {
		return k.importFile(c)
	}
	// A stray word may be half of a note or a mistyped flag, so nothing is banned on such terms.
	for _, address := range c.args {
		if _, err := clientip.ParseRange(address); err != nil && k == bans {
			return fmt.Errorf("%w; nothing was banned", err)
		}
	}
	var failures []error
	outcomes := []admin.Outcome{}
	for _, request.Address = range c.args {
		body, _ := json.Marshal(request) // its values are plain
		outcome, err := ask[admin.Outcome](c, http.MethodPost, k.route, nil, bytes.NewReader(body))
		if err != nil && len(c.args) == 1 {
			return err
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", request.Address, err))
			continue
		}
		outcomes = append(outcomes, outcome)
		c.line("%s.", admin.TellBan(outcome.Ban).Title)
		c.warn(outcome.Warnings...)
		if owner := sshClient(); k == bans && outcome.Prefix.Contains(owner) {
			c.warn(fmt.Sprintf("This covers your own address, %s.", owner))
		}
	}
	if len(c.args) == 1 {
		return c.json(outcomes[0])
	}
	return errors.Join(append(failures, c.json(outcomes))...)
}

// sshClient is where the owner has logged in from, or the zero address.
func sshClient() netip.Addr {
	client, _, _ := strings.Cut(os.Getenv("SSH_CONNECTION"), " ")
	return clientip.ParseAddr(client)
}

func (k kind) importFile(c *call) error {
	body, err := c.readFile(c.file, math.MaxInt64)
	if err != nil {
		return err
	}
	result, err := ask[admin.Imported](c, http.MethodPost, k.route+"/import", nil, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if owner := sshClient(); k == bans && owner.IsValid() {
		if place := admin.Covering(bytes.NewReader(body), owner, time.Now()); place != "" {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s: This covers your own address, %s.", place, owner))
		}
	}
	c.line("%s imported: %d.", k.plural, result.Imported)
	if result.Unchanged > 0 {
		c.line("Repeated, or in force for as long already: %d.", result.Unchanged)
	}
	if result.Ended > 0 {
		c.line("Left out, as they have ended: %d.", result.Ended)
	}
	if result.Skipped > 0 {
		c.line("Left out, as no ban binds them: %d.", result.Skipped)
	}
	c.warn(result.Warnings...)
	return c.json(result)
}
