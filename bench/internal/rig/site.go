package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// Site is what stands behind Caddy: the same pages as files and from an upstream, and a certificate.
type Site struct {
	// RobotsFetches counts the upstream's requests for robots.txt.
	RobotsFetches atomic.Int64

	root, pem string
	upstream  *httptest.Server
	client    *tls.Config
}

// page is 2 KB. A larger one would hide more of the gate's cost.
var page = "<!doctype html><title>Bees</title>" + strings.Repeat("<p>Bees need water.", 106)

const style = "p { color: teal }"

func (s *Site) open(dir string) error {
	s.root, s.pem = filepath.Join(dir, "site"), filepath.Join(dir, "site.pem")
	s.upstream = httptest.NewServer(s)
	files := map[string]string{"/robots.txt": traffic.Robots, traffic.Style: style}
	for i := range traffic.Pages {
		files[traffic.Page(i)], files[traffic.PrivilegedGooglebot(i).Target] = page, page
	}
	for name, content := range files {
		path := filepath.Join(s.root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			return err
		}
	}
	return s.makeCertificate()
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, contentType := page, "text/html; charset=utf-8"
	switch r.URL.Path {
	case traffic.Style:
		body, contentType = style, "text/css"
	case "/robots.txt":
		s.RobotsFetches.Add(1)
		body, contentType = traffic.Robots, "text/plain"
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = io.WriteString(w, body) // the load checks every answer
}

func (s *Site) makeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{DNSNames: []string{traffic.Host}, NotAfter: time.Now().AddDate(1, 0, 0)}
	certificate, errCertificate := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, errKey := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(errCertificate, errKey); err != nil {
		return err
	}
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	s.client = &tls.Config{ServerName: traffic.Host, RootCAs: x509.NewCertPool()}
	s.client.RootCAs.AppendCertsFromPEM(both)
	return os.WriteFile(s.pem, both, 0o600)
}
