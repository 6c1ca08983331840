package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network/networktest"
	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

var cloud = network.Network{Number: 64496, Name: "Example Cloud"}

func TestTheSuggestedChallengeStopsACrawlFromAHostingNetwork(t *testing.T) {
	t.Parallel()
	c := gt.New(t, gt.Setup{Caddyfile: caddyfile("network_db asn.mmdb", "")})
	networktest.Write(t, c.Path("asn.mmdb"), map[string]network.Network{"203.0.113.0/24": cloud, "198.51.100.0/24": {Number: 64500, Name: "Example Telecom"}})
	c.Start()
	reader, crawler := gt.Person("198.51.100.1", "/"), gt.Person("203.0.113.200", "/")
	c.Do(reader)
	c.Do(gt.Person(reader.From, "/a.css").With("Sec-Fetch-Dest", "style").With("Sec-Fetch-Mode", "no-cors").With("Accept", "text/css"))
	for n := range 150 {
		c.Expect("served", gt.Person(fmt.Sprint("203.0.113.", n), fmt.Sprint("/wiki/", n)).With("Sec-Fetch-Site", "none"))
	}
	gt.Contains(t, c.Gatekeeper("report"), "AS64496  Example Cloud")
	line := regexp.MustCompile(`challenge gatekeeper_network .*`).FindString(c.Gatekeeper("suggest"))
	c.Caddyfile = caddyfile("network_db asn.mmdb", line)
	c.Reload()
	c.Expect("challenged", crawler)
	c.Expect("served", reader)
	if again := c.Gatekeeper("suggest"); strings.Contains(again, "challenge") {
		t.Errorf("it is suggested again:\n%s", again)
	}

	log := write(t, c.Path("access.log"), `203.0.113.7 - - [04/Mar/2030:12:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "`+gt.Chrome+`"`+"\n")
	rules := write(t, c.Path("robots.txt"), robots)
	gt.Contains(t, c.Gatekeeper("replay", "--config", c.ConfigFile(), "--robots", rules, log), "challenged", "Example Cloud", "The logs have no durations")

	networktest.Write(t, c.Path("asn.mmdb"), map[string]network.Network{"192.0.2.0/24": cloud})
	c.Await("challenged", gt.Person("192.0.2.77", "/"))
	write(t, c.Path("asn.mmdb"), "half a download")
	c.AwaitLog("the last good copy stays")
	c.Expect("challenged", gt.Person("192.0.2.78", "/"))
}

func TestABadNetworkSetUpFailsTheLoad(t *testing.T) {
	t.Parallel()
	c := gt.New(t, gt.Setup{})
	write(t, c.Path("asn.csv"), "192.0.2.0/24,64496\n")
	for config, cause := range map[string]string{
		caddyfile("network_db missing.mmdb", ""):              "network_db: open missing.mmdb: no such file",
		caddyfile("network_db asn.csv", ""):                   "asn.csv is no whole .mmdb file",
		caddyfile("", "challenge gatekeeper_network AS64496"): "network_db FILE",
		caddyfile("", "challenge gatekeeper_network Hetzner"): "such as AS64496",
	} {
		gt.Contains(t, c.Run("validate", "--adapter", "caddyfile", "--config", write(t, c.Path("Caddyfile"), config)).Err, cause)
	}
}
