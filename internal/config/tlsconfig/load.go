package tlsconfig

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"slices"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"datastash/plugin"
)

// load reads what both ends need. roots is nil if no authority is given.
func (c Common) load() (config *tls.Config, roots *x509.CertPool, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if len(c.SSLProtocols) > 0 {
		versions := map[string]uint16{"TLSv1.1": tls.VersionTLS11, "TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13}
		config.MinVersion, config.MaxVersion = versions[slices.Min(c.SSLProtocols)], versions[slices.Max(c.SSLProtocols)]
	}
	for _, suite := range tls.CipherSuites() {
		if slices.Contains(c.SSLCipherSuites, suite.Name) {
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	if len(c.SSLCipherSuites) > 0 && config.CipherSuites == nil {
		return nil, nil, plugin.BadOption("ssl_cipher_suites", "none of these cipher suites is supported").
			WithHint("use IANA names, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")
	}
	roots, errRoots := c.roots()
	config.Certificates, err = c.identity()
	return config, roots, errors.Join(errRoots, err)
}

func (c Common) roots() (*x509.CertPool, error) {
	if len(c.SSLAuthorities) == 0 && c.SSLTruststore == "" {
		return nil, nil
	}
	pool := x509.NewCertPool()
	for _, path := range c.SSLAuthorities {
		text, err := read("ssl_certificate_authorities", path)
		if err != nil {
			return nil, err
		}
		if !pool.AppendCertsFromPEM(text) {
			return nil, plugin.BadOption("ssl_certificate_authorities", "%s holds no PEM certificate", path)
		}
	}
	if c.SSLTruststore != "" {
		data, err := read("ssl_truststore_path", c.SSLTruststore)
		if err != nil {
			return nil, err
		}
		trusted, err := pkcs12.DecodeTrustStore(data, c.SSLTruststorePassword)
		if err != nil {
			return nil, plugin.BadOption("ssl_truststore_path", "cannot read %s: %v", c.SSLTruststore, err)
		}
		for _, certificate := range trusted {
			pool.AddCert(certificate)
		}
	}
	return pool, nil
}

func (c Common) identity() ([]tls.Certificate, error) {
	switch {
	case c.SSLKeystore != "" && c.SSLCertificate != "":
		return nil, plugin.BadOption("ssl_keystore_path", "give a keystore or ssl_certificate, not both")
	case c.SSLKeystore != "":
		return c.keystore()
	case c.SSLCertificate == "" && c.SSLKey == "":
		return nil, nil
	case c.SSLCertificate == "" || c.SSLKey == "":
		return nil, plugin.BadOption("ssl_certificate", "ssl_certificate and ssl_key go together").WithHint("set both")
	}
	var chain []byte
	for _, path := range append([]string{c.SSLCertificate}, c.SSLExtraChain...) {
		text, err := read("ssl_certificate", path)
		if err != nil {
			return nil, err
		}
		chain = append(append(chain, text...), '\n')
	}
	key, err := c.key()
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, plugin.BadOption("ssl_key", "cannot use %s with %s: %v", c.SSLKey, c.SSLCertificate, err)
	}
	return []tls.Certificate{pair}, nil
}

// key returns the private key as unencrypted PEM.
func (c Common) key() ([]byte, error) {
	text, err := read("ssl_key", c.SSLKey)
	block, _ := pem.Decode(text)
	switch {
	case block != nil && block.Headers["DEK-Info"] != "":
		return nil, plugin.BadOption("ssl_key", "%s is encrypted in an obsolete way", c.SSLKey).
			WithHint("convert it: openssl pkcs8 -topk8 -in %s -out new.key", c.SSLKey)
	case block == nil || block.Type != "ENCRYPTED PRIVATE KEY":
		return text, err
	}
	key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(c.SSLKeyPassphrase))
	if err != nil {
		return nil, plugin.BadOption("ssl_key", "cannot decrypt %s", c.SSLKey).WithHint("check ssl_key_passphrase")
	}
	plain, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: plain}), err
}

func (c Common) keystore() ([]tls.Certificate, error) {
	data, err := read("ssl_keystore_path", c.SSLKeystore)
	if err != nil {
		return nil, err
	}
	key, leaf, chain, err := pkcs12.DecodeChain(data, c.SSLKeystorePassword)
	if err != nil {
		return nil, plugin.BadOption("ssl_keystore_path", "cannot read %s: %v", c.SSLKeystore, err)
	}
	identity := tls.Certificate{PrivateKey: key, Leaf: leaf, Certificate: [][]byte{leaf.Raw}}
	for _, certificate := range chain {
		identity.Certificate = append(identity.Certificate, certificate.Raw)
	}
	return []tls.Certificate{identity}, nil
}

func read(option, path string) ([]byte, error) {
	const jksMagic = "\xfe\xed\xfe\xed"
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, plugin.BadOption(option, "%s: %v", option, err)
	}
	if bytes.HasPrefix(data, []byte(jksMagic)) {
		return nil, plugin.BadOption(option, "%s is in Java's JKS format, which is not supported", path).
			WithHint("convert it: keytool -importkeystore -srckeystore %s -destkeystore store.p12 -deststoretype pkcs12", path)
	}
	return data, nil
}
