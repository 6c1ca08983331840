package redisstore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

const acceptedForms = "redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], " +
	"redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT][,HOST...]/MASTER[/DB], " +
	"redis+cluster://[[USER]:PASSWORD@]HOST[:PORT][,HOST...], and each with rediss for TLS; " +
	"parameters: prefix; with TLS, ca, cert, key and server_name; with Sentinel, sentinel_user and sentinel_password"

// config is what a URL says.
type config struct {
	redis.UniversalOptions
	prefix string
}

var (
	urlPattern    = regexp.MustCompile(`^redis(s?)(|\+sentinel|\+cluster)://(?:([^/?]*)@)?([^/?]*)/?([^?]*)\??(.*)$`)
	hostPattern   = regexp.MustCompile(`^[\w.-]+$`)
	prefixPattern = regexp.MustCompile(`^[\w.:/-]{1,64}$`)
)

// parseURL quotes no part of the URL in an error: a password with an unescaped delimiter
// can end up in any of them. net/url and go-redis do quote, and take only one host.
func parseURL(raw string) (*config, error) {
	parts := urlPattern.FindStringSubmatch(strings.TrimSpace(raw))
	if parts == nil {
		return nil, errors.New("it is empty, or has an unknown scheme")
	}
	secure, topology, userinfo, hosts, path, query := parts[1] != "", parts[2], parts[3], parts[4], parts[5], parts[6]
	if strings.Contains(raw, "#") || strings.Contains(path+query, "@") {
		return nil, errors.New("it has a stray # or @; in a password, write # as %23, / as %2F, ? as %3F and @ as %40")
	}
	c, port, parameters := new(config), "6379", []string{"prefix"}
	if secure {
		c.TLSConfig, parameters = &tls.Config{MinVersion: tls.VersionTLS12}, append(parameters, "ca", "cert", "key", "server_name")
	}
	switch topology {
	case "+sentinel":
		port, parameters = "26379", append(parameters, "sentinel_user", "sentinel_password")
		var master string
		master, path, _ = strings.Cut(path, "/")
		if c.MasterName, _ = url.PathUnescape(master); c.MasterName == "" {
			return nil, errors.New("it lacks the name of the master that the sentinels watch")
		}
	case "+cluster":
		c.IsClusterMode = true
	}
	return c, cmp.Or(c.readCredentials(userinfo), c.readHosts(hosts, port), c.readDB(path), c.readParameters(query, parameters))
}

func (c *config) readCredentials(userinfo string) error {
	user, password, both := strings.Cut(userinfo, ":")
	if !both {
		// As redis-cli reads it.
		user, password = "", user
	}
	var userErr, passwordErr error
	c.Username, userErr = url.PathUnescape(user)
	c.Password, passwordErr = url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return errors.New("its user or password has a bad escape; write % as %25")
	}
	return nil
}

func (c *config) readHosts(list, defaultPort string) error {
	for entry := range strings.SplitSeq(list, ",") {
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host, port = strings.Trim(entry, "[]"), defaultPort
		}
		_, notAddress := netip.ParseAddr(host)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || notAddress != nil && !hostPattern.MatchString(host) {
			return errors.New("a host is missing or malformed, or its port is not a number from 1 to 65535")
		}
		c.Addrs = append(c.Addrs, net.JoinHostPort(host, port))
	}
	if len(c.Addrs) > 1 && c.MasterName == "" && !c.IsClusterMode {
		return errors.New("only Sentinel and Cluster take several hosts")
	}
	return nil
}

func (c *config) readDB(db string) (err error) {
	if c.DB, err = strconv.Atoi(cmp.Or(db, "0")); err != nil || c.DB < 0 {
		return errors.New("its database is not a number")
	}
	if c.IsClusterMode && c.DB != 0 {
		return errors.New("a cluster has only database 0")
	}
	return nil
}

func (c *config) readParameters(query string, known []string) error {
	// A plus sign is likelier to be part of a password than to stand for a space.
	values, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	if err != nil {
		return errors.New("its parameters are malformed")
	}
	for name, given := range values {
		if !slices.Contains(known, name) || len(given) > 1 || given[0] == "" {
			return fmt.Errorf("a parameter is unknown, empty or repeated (this scheme takes %s)", strings.Join(known, ", "))
		}
	}
	c.SentinelUsername, c.SentinelPassword = values.Get("sentinel_user"), values.Get("sentinel_password")
	if c.prefix = cmp.Or(values.Get("prefix"), "gatekeeper"); !prefixPattern.MatchString(c.prefix) {
		return errors.New("its prefix must be at most 64 letters, digits and _ . : / -")
	}
	if c.TLSConfig == nil {
		return nil
	}
	return readTLS(c.TLSConfig, values)
}

func readTLS(to *tls.Config, values url.Values) error {
	to.ServerName = values.Get("server_name")
	if values.Has("ca") {
		pem, err := os.ReadFile(values.Get("ca"))
		if err != nil {
			return fmt.Errorf("its ca file cannot be read: %w", errors.Unwrap(err))
		}
		if to.RootCAs = x509.NewCertPool(); !to.RootCAs.AppendCertsFromPEM(pem) {
			return errors.New("its ca file holds no PEM certificate")
		}
	}
	if values.Has("cert") || values.Has("key") {
		pair, err := tls.LoadX509KeyPair(values.Get("cert"), values.Get("key"))
		if err != nil {
			return errors.New("its cert and key must name readable PEM files of a certificate and that certificate's key")
		}
		to.Certificates = []tls.Certificate{pair}
	}
	return nil
}
