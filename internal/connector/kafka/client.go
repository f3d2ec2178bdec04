// Package kafka consumes and produces Kafka records through franz-go, with the
// options of Logstash's kafka plugins.
//
// A consumer commits an offset only after its record is delivered, and finishes
// its deliveries before it gives up a partition.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"datastash/internal/base/retry"
	"datastash/internal/config/tlsconfig"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

const requestTimeout = 10 * time.Second

// ClientOptions say how to reach the cluster.
type ClientOptions struct {
	Servers            []string `opt:"bootstrap_servers" default:"localhost:9092" doc:"Brokers as host:port, separated by commas."`
	ClientID           string   `opt:"client_id" default:"logstash" doc:"The name by which brokers know this client."`
	SecurityProtocol   string   `opt:"security_protocol" default:"PLAINTEXT" enum:"PLAINTEXT,SSL,SASL_PLAINTEXT,SASL_SSL" doc:"Whether TLS and SASL are used."`
	SASLMechanism      string   `opt:"sasl_mechanism" default:"GSSAPI" doc:"PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512. Kerberos and OAuth are not supported."`
	JAASConfig         string   `opt:"sasl_jaas_config" doc:"A JAAS login entry with username and password."`
	JAASPath           string   `opt:"jaas_path" doc:"A file with such an entry under KafkaClient."`
	Truststore         string   `opt:"ssl_truststore_location" doc:"File of the authorities to trust, instead of the system's."`
	TruststorePassword string   `opt:"ssl_truststore_password" doc:"Password of the truststore."`
	TruststoreType     string   `opt:"ssl_truststore_type" doc:"PEM, or else PKCS #12 is read. A JKS file is refused, with the command that converts it."`
	Keystore           string   `opt:"ssl_keystore_location" doc:"File with the certificate to present and its key."`
	KeystorePassword   string   `opt:"ssl_keystore_password" doc:"Password of the keystore."`
	KeystoreType       string   `opt:"ssl_keystore_type" doc:"As ssl_truststore_type."`
	KeyPassword        string   `opt:"ssl_key_password" doc:"Passphrase of an encrypted key in a PEM keystore."`
	HostVerification   string   `opt:"ssl_endpoint_identification_algorithm" default:"https" doc:"Empty text skips the check of the broker's name, but not of its certificate."`
	retry.Options
}

// Ignored are the options of both plugins that only tune the Java client, for plugin.Doc.
var Ignored = []string{
	"client_dns_lookup", "connections_max_idle_ms", "metadata_max_age_ms", "receive_buffer_bytes", "reconnect_backoff_ms",
	"reconnect_backoff_max_ms", "request_timeout_ms", "retry_backoff_ms", "send_buffer_bytes",
}

// ListRefused returns the options that neither plugin can honour, for plugin.Doc.
func ListRefused() map[string]string {
	refused := map[string]string{}
	for _, name := range []string{
		"kerberos_config", "sasl_kerberos_service_name", "sasl_client_callback_handler_class", "sasl_login_callback_handler_class",
		"sasl_oauthbearer_token_endpoint_url", "sasl_iam_jar_paths",
	} {
		refused[name] = "authenticate with SCRAM, PLAIN or a client certificate"
	}
	return refused
}

func (o ClientOptions) buildClientOptions() ([]kgo.Opt, error) {
	servers := strings.Fields(strings.ReplaceAll(strings.Join(o.Servers, ","), ",", " "))
	for i, server := range servers {
		if _, address, hasScheme := strings.Cut(server, "://"); hasScheme {
			servers[i] = address
		}
	}
	options := []kgo.Opt{kgo.SeedBrokers(servers...), kgo.ClientID(o.ClientID)}
	if err := kgo.ValidateOpts(options...); err != nil {
		return nil, plugin.BadOption("bootstrap_servers", "%v", err).WithHint(`write "one:9092,two:9092"`)
	}
	if strings.HasSuffix(o.SecurityProtocol, "SSL") {
		config, err := o.buildTLSOptions().ForURLs()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if strings.HasPrefix(o.SecurityProtocol, "SASL") {
		mechanism, err := o.buildMechanism()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return options, nil
}

func (o ClientOptions) buildTLSOptions() (c tlsconfig.Client) {
	if o.Truststore != "" && strings.EqualFold(o.TruststoreType, "PEM") {
		c.SSLAuthorities = []string{o.Truststore}
	} else {
		c.SSLTruststore, c.SSLTruststorePassword = o.Truststore, o.TruststorePassword
	}
	if strings.EqualFold(o.KeystoreType, "PEM") {
		c.SSLCertificate, c.SSLKey, c.SSLKeyPassphrase = o.Keystore, o.Keystore, o.KeyPassword
	} else {
		c.SSLKeystore, c.SSLKeystorePassword = o.Keystore, o.KeystorePassword
	}
	if o.HostVerification == "" {
		c.SSLVerificationMode = "certificate"
	}
	return c
}

func (o ClientOptions) buildMechanism() (sasl.Mechanism, error) {
	entry := o.JAASConfig
	if entry == "" && o.JAASPath != "" {
		text, err := charset.ReadFile(o.JAASPath)
		if err != nil {
			return nil, plugin.BadOption("jaas_path", "cannot read the JAAS file: %v", err)
		}
		_, entry, _ = strings.Cut(text, "KafkaClient")
	}
	user, password := findJAASValue(entry, "username"), findJAASValue(entry, "password")
	var mechanism sasl.Mechanism
	switch o.SASLMechanism {
	case "PLAIN":
		mechanism = plain.Auth{User: user, Pass: password}.AsMechanism()
	case "SCRAM-SHA-256":
		mechanism = scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		mechanism = scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	default:
		return nil, plugin.BadOption("sasl_mechanism", "the SASL mechanism %s is not supported", o.SASLMechanism).
			WithHint("set sasl_mechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	if user == "" || password == "" {
		return nil, plugin.BadOption("security_protocol", "SASL needs a username and a password, in sasl_jaas_config or jaas_path")
	}
	return mechanism, nil
}

// findJAASValue returns the first value of name in a JAAS entry, without quotes and escapes.
func findJAASValue(entry, name string) string {
	pairPattern := regexp.MustCompile(`(\w+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;]+))`)
	for _, match := range pairPattern.FindAllStringSubmatch(entry, -1) {
		if match[1] == name {
			return regexp.MustCompile(`\\(.)`).ReplaceAllString(match[2]+match[3]+match[4], "$1")
		}
	}
	return ""
}

// checkConnection sends one request. Its error is permanent if the broker refuses the client.
func checkConnection(ctx context.Context, client *kgo.Client, retrier *retry.Retrier) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := client.Ping(ctx)
	if err == nil {
		retrier.RecordResponse()
		return nil
	}
	if hint := tlsconfig.Hint(err); hint != "" {
		return retry.Permanent(fmt.Errorf("cannot connect to Kafka: %w; %s", err, hint))
	}
	if isPermanent(err) {
		return retry.Permanent(fmt.Errorf("the Kafka broker refused the connection: %w; check the credentials and sasl_mechanism", err))
	}
	return fmt.Errorf("cannot connect to Kafka: %w; check bootstrap_servers and security_protocol", err)
}

func isPermanent(err error) bool {
	failure, ok := errors.AsType[*kerr.Error](err)
	return ok && !failure.Retriable
}

func toDuration(milliseconds int) time.Duration {
	return time.Duration(milliseconds) * time.Millisecond
}
