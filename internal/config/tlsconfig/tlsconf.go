// Package tlsconfig turns Logstash's ssl_* options, under their present and
// former names, into a tls.Config. A plugin embeds Client, Server or Either in
// its options and calls Config from its constructor.
package tlsconfig

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"datastash/plugin"
)

// Common holds the options of both ends of a connection.
type Common struct {
	SSLEnabled            *bool    `opt:"ssl_enabled" alias:"ssl,ssl_enable" doc:"Use TLS. Where the address is a URL, its scheme decides."`
	SSLAuthorities        []string `opt:"ssl_certificate_authorities" alias:"cacert,ssl_cacert,ca_file" doc:"PEM files of the authorities to trust, instead of the system's."`
	SSLCertificate        string   `opt:"ssl_certificate" alias:"ssl_cert,client_cert,tls_certificate" doc:"PEM file of the certificate to present."`
	SSLExtraChain         []string `opt:"ssl_extra_chain_certs" doc:"PEM files of intermediate certificates to present with it."`
	SSLKey                string   `opt:"ssl_key" alias:"client_key,tls_key" doc:"PEM file of the certificate's private key."`
	SSLKeyPassphrase      string   `opt:"ssl_key_passphrase" doc:"Passphrase of an encrypted PKCS #8 key."`
	SSLKeystore           string   `opt:"ssl_keystore_path" alias:"keystore" doc:"PKCS #12 file with the certificate to present and its key."`
	SSLKeystorePassword   string   `opt:"ssl_keystore_password" alias:"keystore_password" doc:"Password of the keystore."`
	SSLKeystoreType       string   `opt:"ssl_keystore_type" alias:"keystore_type" enum:"pkcs12,PKCS12,jks,JKS" doc:"The file's content decides. One in Java's old JKS format is refused, with the command that converts it."`
	SSLTruststore         string   `opt:"ssl_truststore_path" alias:"truststore" doc:"PKCS #12 file of the authorities to trust."`
	SSLTruststorePassword string   `opt:"ssl_truststore_password" alias:"truststore_password" doc:"Password of the truststore."`
	SSLTruststoreType     string   `opt:"ssl_truststore_type" alias:"truststore_type" enum:"pkcs12,PKCS12,jks,JKS" doc:"As ssl_keystore_type."`
	SSLProtocols          []string `opt:"ssl_supported_protocols" enum:"TLSv1.1,TLSv1.2,TLSv1.3" doc:"Versions to allow; by default TLSv1.2 and TLSv1.3."`
	SSLCipherSuites       []string `opt:"ssl_cipher_suites" alias:"cipher_suites" doc:"Cipher suites to allow up to TLSv1.2, by their IANA names."`
	SSLVerify             *bool    `opt:"ssl_verify" alias:"ssl_certificate_verification,ssl_certificate_validation,verify_ssl" doc:"The former way to say whether the other end's certificate is checked."`
}

// Enabled reports whether ssl_enabled is true.
func (c Common) Enabled() bool { return c.SSLEnabled != nil && *c.SSLEnabled }

// Verification holds how a client checks its server.
type Verification struct {
	SSLVerificationMode string   `opt:"ssl_verification_mode" enum:"full,certificate,none" doc:"full, the default, checks the server's certificate and name; certificate leaves out the name; none checks nothing."`
	SSLFingerprints     []string `opt:"ca_trusted_fingerprint" doc:"SHA-256 fingerprints, in hex, of authorities to trust when the server presents them. A server reached by its IP address then needs only their signature."`
}

// Client holds the options of a plugin that connects.
type Client struct {
	Common
	Verification
}

// Server holds the options of a plugin that listens.
type Server struct {
	Common
	SSLClientAuthentication string `opt:"ssl_client_authentication" alias:"ssl_verify_mode,verify_mode" enum:"none,optional,required,peer,force_peer" doc:"Whether clients must present a certificate: by default required if authorities are given, else none. peer and force_peer are former names of optional and required."`
}

// Either holds the options of a plugin that connects or listens. Its Config
// is the server's.
type Either struct {
	Server
	Verification
}

// Client returns the options for connecting.
func (e Either) Client() Client { return Client{e.Common, e.Verification} }

// Config returns the settings for connecting, or nil unless ssl_enabled is true.
func (c Client) Config() (*tls.Config, error) {
	if !c.Enabled() {
		return nil, nil
	}
	return c.ForURLs()
}

// ForURLs is Config for a plugin whose URLs say whether TLS is used.
func (c Client) ForURLs() (*tls.Config, error) {
	config, roots, err := c.load()
	if err != nil {
		return nil, err
	}
	config.RootCAs = roots
	var pins []string
	for _, text := range c.SSLFingerprints {
		pin, err := hex.DecodeString(strings.ReplaceAll(text, ":", ""))
		if err != nil || len(pin) != sha256.Size {
			return nil, plugin.BadOption("ca_trusted_fingerprint", "a fingerprint must be 64 hex digits")
		}
		pins = append(pins, string(pin))
	}
	switch mode := c.SSLVerificationMode; {
	case mode == "none", mode == "" && c.SSLVerify != nil && !*c.SSLVerify:
		config.InsecureSkipVerify = true
	case mode == "certificate", pins != nil:
		config.InsecureSkipVerify = true // VerifyConnection takes its place
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verify(state, roots, pins, mode != "certificate")
		}
	}
	return config, nil
}

// verify checks a server's chain. The state names no server that was dialled
// by its IP address, so only the chain can be checked for those.
func verify(state tls.ConnectionState, roots *x509.CertPool, pins []string, checkName bool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	if checkName {
		options.DNSName = state.ServerName
	}
	for _, certificate := range state.PeerCertificates {
		options.Intermediates.AddCert(certificate)
		if sum := sha256.Sum256(certificate.Raw); slices.Contains(pins, string(sum[:])) {
			options.Roots = x509.NewCertPool()
			options.Roots.AddCert(certificate)
		}
	}
	if pins != nil && options.Roots == nil {
		options.Roots = x509.NewCertPool()
	}
	if _, err := state.PeerCertificates[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	return nil
}

// Config returns the settings for listening, or nil unless ssl_enabled is true.
func (s Server) Config() (*tls.Config, error) {
	if !s.Enabled() {
		return nil, nil
	}
	config, roots, err := s.load()
	if err != nil {
		return nil, err
	}
	if config.Certificates == nil {
		return nil, plugin.BadOption("ssl_enabled", "TLS needs a certificate").WithHint("set ssl_certificate and ssl_key")
	}
	config.ClientCAs = roots
	switch s.SSLClientAuthentication {
	case "optional", "peer":
		config.ClientAuth = tls.VerifyClientCertIfGiven
	case "required", "force_peer":
		config.ClientAuth = tls.RequireAndVerifyClientCert
	case "":
		if s.SSLVerify == nil && roots != nil || s.SSLVerify != nil && *s.SSLVerify {
			config.ClientAuth = tls.RequireAndVerifyClientCert
		}
	}
	if config.ClientAuth != tls.NoClientCert && roots == nil {
		return nil, plugin.BadOption("ssl_client_authentication", "clients' certificates cannot be checked without an authority").
			WithHint("set ssl_certificate_authorities")
	}
	return config, nil
}

// Hint says how to mend a handshake that no retry will. For any other error
// it is empty.
func Hint(err error) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "connect by a name that the certificate lists"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "if the server has its own authority, name that in ssl_certificate_authorities"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the server does not seem to speak TLS on this port"
	}
	return ""
}
