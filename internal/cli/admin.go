package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"strings"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

// serverFlags say which running Caddy to ask, and about which site.
type serverFlags struct {
	configFlags
	address, site string
}

func (f *serverFlags) addAll(cmd *cobra.Command, siteHelp string) {
	cmd.Flags().StringVar(&f.site, "site", "", siteHelp)
	cmd.Flags().StringVar(&f.address, "address", "", "The admin endpoint's address, if it is not the default")
	f.add(cmd, "The config to take the admin endpoint's address from")
}

// ask calls one of the module's admin routes.
func ask[T any](f *serverFlags, method, route string, query url.Values, body io.Reader) (answer T, err error) {
	config, err := f.load()
	if err != nil {
		return answer, err
	}
	address, err := caddycmd.DetermineAdminAPIAddress(f.address, config, f.config, f.adapter)
	if err != nil {
		return answer, err
	}
	values := url.Values{"site": {f.site}}
	maps.Copy(values, query)
	response, err := caddycmd.AdminAPIRequest(address, method, "/gatekeeper/"+route+"?"+values.Encode(), nil, body)
	if err != nil {
		return answer, explainAdminError(address, err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("the answer of %s cannot be read: %w", address, err)
	}
	return answer, nil
}

// explainAdminError digs the server's own words out of Caddy's error, which holds them only as text.
func explainAdminError(address string, err error) error {
	var body struct{ Error string }
	message := err.Error()
	if start := strings.IndexByte(message, '{'); start >= 0 && json.Unmarshal([]byte(message[start:]), &body) == nil && body.Error != "" {
		return errors.New(body.Error)
	}
	if strings.Contains(message, "HTTP 404") {
		return fmt.Errorf("the Caddy at %s was built without the gatekeeper", address)
	}
	return fmt.Errorf("no Caddy answers at %s; is it running, with its admin endpoint on? --address names another\n%w", address, err)
}
