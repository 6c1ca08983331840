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
)

// ask calls one of the module's admin routes. The flags that the routes know are added to the query.
func ask[T any](c *call, method, route string, query url.Values, body io.Reader) (answer T, err error) {
	config, err := c.loadConfig()
	if err != nil {
		return answer, err
	}
	address, err := caddycmd.DetermineAdminAPIAddress(c.address, config, c.config, c.adapter)
	if err != nil {
		return answer, err
	}
	values := url.Values{}
	maps.Copy(values, query)
	for _, name := range []string{"site", "since", "rows", "for", "reason"} {
		if c.Flags().Changed(name) {
			values.Set(name, c.Flag(name).Value.String())
		}
	}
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
