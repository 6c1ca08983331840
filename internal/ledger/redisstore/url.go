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
)

const acceptedForms = "redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], " +
	"redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT][,HOST...]/MASTER[/DB], " +
	"redis+cluster://[[USER]:PASSWORD@]HOST[:PORT][,HOST...], and each with rediss for TLS; " +
	"parameters: prefix; with TLS, ca, cert, key and server_name; with Sentinel, sentinel_user and sentinel_password"

type topology string

const (
	single   topology = ""
	sentinel topology = "+sentinel"
	cluster  topology = "+cluster"
)

// target is what a URL says.
type target struct {
	topology topology
	addrs    []string
	master   string
	db       int
	prefix   string
	tls      *tls.Config

	user, password                 string
	sentinelUser, sentinelPassword string
}

var (
	schemePattern = regexp.MustCompile(`^redis(s?)(|\+sentinel|\+cluster)://([^/?]*)/?([^?]*)\??(.*)$`)
	hostPattern   = regexp.MustCompile(`^[\w.-]+$`)
	prefixPattern = regexp.MustCompile(`^[\w.:/-]{1,64}$`)
)

// parseURL quotes no part of the URL in an error: a password with an unescaped
// delimiter can end up in any of them. net/url does quote, and takes only one host.
func parseURL(raw string) (*target, error) {
	parts := schemePattern.FindStringSubmatch(strings.TrimSpace(raw))
	if parts == nil {
		return nil, errors.New("it is empty, or has an unknown scheme")
	}
	secure, authority, path, query := parts[1] != "", parts[3], parts[4], parts[5]
	if strings.Contains(raw, "#") || strings.Contains(path+query, "@") {
		return nil, errors.New("it has a stray # or @; in a password, write # as %23, / as %2F, ? as %3F and @ as %40")
	}
	t := &target{topology: topology(parts[2])}
	at := strings.LastIndex(authority, "@")
	if err := t.readCredentials(authority[:max(at, 0)]); err != nil {
		return nil, err
	}
	if err := t.readHosts(authority[at+1:]); err != nil {
		return nil, err
	}
	if err := t.readPath(path); err != nil {
		return nil, err
	}
	return t, t.readParameters(query, secure)
}

func (t *target) readCredentials(userinfo string) error {
	user, password, both := strings.Cut(userinfo, ":")
	if !both {
		// As redis-cli reads it.
		user, password = "", user
	}
	var userErr, passwordErr error
	t.user, userErr = url.PathUnescape(user)
	t.password, passwordErr = url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return errors.New("its user or password has a bad escape; write % as %25")
	}
	return nil
}

func (t *target) readHosts(list string) error {
	for entry := range strings.SplitSeq(list, ",") {
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host, port = strings.TrimSuffix(strings.TrimPrefix(entry, "["), "]"), "6379"
			if t.topology == sentinel {
				port = "26379"
			}
		}
		_, notAddress := netip.ParseAddr(host)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || notAddress != nil && !hostPattern.MatchString(host) {
			return errors.New("a host is missing or malformed, or its port is not a number from 1 to 65535")
		}
		t.addrs = append(t.addrs, net.JoinHostPort(host, port))
	}
	if t.topology == single && len(t.addrs) > 1 {
		return errors.New("only Sentinel and Cluster take several hosts")
	}
	return nil
}

func (t *target) readPath(db string) (err error) {
	if t.topology == sentinel {
		t.master, db, _ = strings.Cut(db, "/")
		if t.master, err = url.PathUnescape(t.master); err != nil || t.master == "" {
			return errors.New("it lacks the name of the master that the sentinels watch")
		}
	}
	if t.db, err = strconv.Atoi(cmp.Or(db, "0")); err != nil || t.db < 0 {
		return errors.New("its database is not a number")
	}
	if t.topology == cluster && t.db != 0 {
		return errors.New("a cluster has only database 0")
	}
	return nil
}

func (t *target) readParameters(query string, secure bool) (err error) {
	// A plus sign is likelier to be part of a password than to stand for a space.
	values, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	if err != nil {
		return errors.New("its parameters are malformed")
	}
	known := []string{"prefix"}
	if secure {
		known = append(known, "ca", "cert", "key", "server_name")
	}
	if t.topology == sentinel {
		known = append(known, "sentinel_user", "sentinel_password")
	}
	for name, given := range values {
		if !slices.Contains(known, name) || len(given) > 1 || given[0] == "" {
			return fmt.Errorf("a parameter is unknown, empty or repeated (this scheme takes %s)", strings.Join(known, ", "))
		}
	}
	t.sentinelUser, t.sentinelPassword = values.Get("sentinel_user"), values.Get("sentinel_password")
	if t.prefix = cmp.Or(values.Get("prefix"), "gatekeeper"); !prefixPattern.MatchString(t.prefix) {
		return errors.New("its prefix must be at most 64 letters, digits and _ . : / -")
	}
	if secure {
		t.tls, err = loadTLS(values)
	}
	return err
}

func loadTLS(values url.Values) (*tls.Config, error) {
	config := &tls.Config{ServerName: values.Get("server_name"), MinVersion: tls.VersionTLS12}
	if values.Has("ca") {
		pem, err := os.ReadFile(values.Get("ca"))
		if err != nil {
			return nil, fmt.Errorf("its ca file cannot be read: %w", errors.Unwrap(err))
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("its ca file holds no PEM certificate")
		}
	}
	if values.Has("cert") || values.Has("key") {
		pair, err := tls.LoadX509KeyPair(values.Get("cert"), values.Get("key"))
		if err != nil {
			return nil, errors.New("its cert and key must name readable PEM files of a certificate and that certificate's key")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
