package http_test

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"datastash/internal/testutil/clitest"
)

func TestTLS(t *testing.T) {
	a := newAPI(t, func(w http.ResponseWriter, r request) {
		if r.URL.Path == "/mutual" && len(r.TLS.PeerCertificates) == 0 {
			w.WriteHeader(401)
		}
	})
	a.TLS, a.EnableHTTP2 = &tls.Config{ClientAuth: tls.RequestClientCert}, true
	a.Config.ErrorLog = log.New(io.Discard, "", 0)
	a.StartTLS()
	certificate, key := a.Certificate(), a.TLS.Certificates[0].PrivateKey
	must := func(data []byte, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	files := map[string][]byte{
		"ca.pem":     pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}),
		"plain.key":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
		"locked.key": pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: must(pkcs8.MarshalPrivateKey(key, []byte("open"), nil))}),
		"keys.p12":   must(pkcs12.Modern.Encode(key, certificate, nil, "open")),
		"trust.p12":  must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{certificate}, "open")),
		"old.jks":    []byte("\xfe\xed\xfe\xed"),
	}
	unlisted, mutual := strings.Replace(a.URL, "127.0.0.1", "localhost", 1), a.URL+"/mutual"
	for _, c := range []struct{ url, options, failure string }{
		{a.URL, ``, "ssl_certificate_authorities"},
		{a.URL, `ssl_certificate_authorities => "ca.pem"`, ""},
		{a.URL, `ssl_verification_mode => none`, ""},
		{a.URL, `verify_ssl => false`, ""},
		{a.URL, fmt.Sprintf(`ca_trusted_fingerprint => "%x"`, sha256.Sum256(certificate.Raw)), ""},
		{a.URL, fmt.Sprintf(`ca_trusted_fingerprint => "%x"`, sha256.Sum256(nil)), "unknown authority"},
		{a.URL, `truststore => "old.jks"`, "keytool"},
		{unlisted, `cacert => "ca.pem"`, "a name that the certificate lists"},
		{unlisted, `cacert => "ca.pem" ssl_verification_mode => certificate`, ""},
		{unlisted, `ssl_verification_mode => certificate`, "unknown authority"},
		{mutual, `cacert => "ca.pem"`, "401"},
		{mutual, `cacert => "ca.pem" client_cert => "ca.pem" client_key => "plain.key"`, ""},
		{mutual, `cacert => "ca.pem" ssl_certificate => "ca.pem" ssl_key => "locked.key" ssl_key_passphrase => open`, ""},
		{mutual, `truststore => "trust.p12" truststore_password => open keystore => "keys.p12" keystore_password => open`, ""},
	} {
		t.Run(c.options, func(t *testing.T) {
			j := newJob(t, numbered(1), `url => %q http_method => post %s`, c.url, c.options)
			for name, data := range files {
				clitest.Write(t, j.Dir, name, string(data))
			}
			if c.failure == "" {
				j.Run(0)
			} else {
				holds(t, j.Run(1), c.failure)
			}
		})
	}
}

func TestProxyAndCookies(t *testing.T) {
	direct := serve(t, nil)
	proxy := serve(t, func(w http.ResponseWriter, r request) { w.Header().Set("Set-Cookie", "s=1") })
	newJob(t, numbered(2), `url => "%s/in" http_method => post pool_max => 1 proxy => { url => %q user => "u" password => "p" }`, direct.URL, proxy.URL).Run(0)
	same(t, proxy.each(func(r request) string {
		return r.RequestURI + r.Header.Get("Proxy-Authorization") + r.Header.Get("Cookie")
	}),
		direct.URL+"/inBasic dTpw", direct.URL+"/inBasic dTpws=1")
	same(t, direct.each(body))
}
