package report

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"
)

const (
	webhookAttempts = 5
	webhookTimeout  = 15 * time.Second
	firstBackoff    = time.Second
)

var webhookClient = &http.Client{
	Timeout:   webhookTimeout,
	Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	// Following a redirect would turn the POST into a GET, or hand the report to another host.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// postWithRetries returns errors that hold no part of the URL: any part may be the secret.
func postWithRetries(ctx context.Context, url string, body []byte) error {
	for attempt, backoff := 1, firstBackoff; ; attempt, backoff = attempt+1, backoff*4 {
		retry, err := post(ctx, url, body)
		if err == nil {
			return nil
		}
		if !retry || attempt == webhookAttempts || !sleep(ctx, backoff) {
			return fmt.Errorf("attempt %d: %w", attempt, err)
		}
	}
}

func post(ctx context.Context, url string, body []byte) (retry bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return false, errors.New("the URL is malformed")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "caddy-gatekeeper-webhook (+https://github.com/caddygatekeeper/caddy-gatekeeper)")
	response, err := webhookClient.Do(request)
	if err != nil {
		return true, withoutURL(err)
	}
	defer response.Body.Close()
	status := response.StatusCode
	if status >= http.StatusOK && status < http.StatusMultipleChoices {
		return false, nil
	}
	retry = status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
	return retry, fmt.Errorf("it answered with status %d", status)
}

func withoutURL(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host name could not be resolved")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not trusted")
	}
	if cause, ok := errors.AsType[*os.SyscallError](err); ok {
		return cause
	}
	if os.IsTimeout(err) {
		return errors.New("it did not answer in time")
	}
	return errors.New("the connection failed")
}
