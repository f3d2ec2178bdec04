// Package s3fs is the storage.FS of s3://bucket/key URLs, on Amazon S3 or a
// compatible service.
package s3fs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"datastash/internal/base/retry"
	"datastash/internal/storage"
)

// maxRequestTries is how often one request is sent.
const maxRequestTries = 5

// ClientOptions are those of Logstash's AWS plugins. What they leave empty comes from the
// AWS environment variables and profile.
type ClientOptions struct {
	AccessKeyID     string   `opt:"access_key_id" doc:"With secret_access_key, replaces the AWS credential chain."`
	SecretAccessKey string   `opt:"secret_access_key" doc:"The secret of access_key_id."`
	SessionToken    string   `opt:"session_token" doc:"The token of temporary credentials."`
	CredentialsFile string   `opt:"aws_credentials_file" doc:"A YAML file with :access_key_id and :secret_access_key."`
	RoleARN         string   `opt:"role_arn" doc:"A role to assume."`
	RoleSessionName string   `opt:"role_session_name" default:"logstash" doc:"The session name for role_arn."`
	TokenFile       string   `opt:"web_identity_token_file" doc:"A file with an OpenID Connect token for role_arn."`
	Region          string   `opt:"region" doc:"By default AWS_REGION or the profile's. On AWS the bucket's own region is detected."`
	Endpoint        string   `opt:"endpoint" doc:"The URL of another provider, by default AWS_ENDPOINT_URL."`
	ProxyURI        string   `opt:"proxy_uri" doc:"An HTTP proxy, by default HTTPS_PROXY."`
	Settings        Settings `opt:"additional_settings" doc:"Settings of the client: force_path_style, ssl_ca_bundle, and follow_redirects, which must be false."`
}

// Settings are the supported settings of the AWS SDK.
type Settings struct {
	ForcePathStyle  bool   `opt:"force_path_style" doc:"Put the bucket in the path, not in the host name."`
	FollowRedirects bool   `opt:"follow_redirects" doc:"Must be false."`
	CABundle        string `opt:"ssl_ca_bundle" doc:"A PEM file of further certificate authorities, by default AWS_CA_BUNDLE."`
}

// FS reads and writes objects. It looks for credentials at its first request.
type FS struct {
	getClient func() (*minio.Core, error)
	provider  provider
}

// New returns an FS that owns transport, which must not decompress responses.
func New(options ClientOptions, transport *http.Transport) *FS {
	f := &FS{provider: provider{options: options}}
	f.getClient = sync.OnceValues(func() (*minio.Core, error) {
		client, err := f.newClient(transport)
		return client, retry.Permanent(err)
	})
	return f
}

// Check reports invalid options or an invalid bucket name, without a request.
func (f *FS) Check(bucket string) error {
	if s3utils.CheckValidBucketName(bucket) != nil {
		return errors.New("bucket must be a bucket's name, without s3:// or a slash; put a directory in prefix")
	}
	_, err := f.getClient()
	return err
}

func (f *FS) newClient(transport *http.Transport) (*minio.Core, error) {
	o := &f.provider.options
	if (o.AccessKeyID == "") != (o.SecretAccessKey == "") {
		return nil, errors.New("access_key_id and secret_access_key must be given together")
	}
	if o.TokenFile != "" && o.RoleARN == "" {
		return nil, errors.New("web_identity_token_file needs role_arn")
	}
	if o.Settings.FollowRedirects {
		return nil, errors.New("follow_redirects must be false; give the endpoint that the bucket redirects to")
	}
	profile := readProfile(getProfileName())
	o.Region = cmp.Or(o.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"])
	options := &minio.Options{Creds: credentials.New(&f.provider), Transport: transport, Region: o.Region, MaxRetries: maxRequestTries}
	address := cmp.Or(o.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"])
	switch {
	case address != "":
	case strings.HasPrefix(o.Region, "cn-"), strings.HasPrefix(o.Region, "us-gov-"):
		address = formatRegionalEndpoint("s3", o.Region)
	default:
		address, options.Region = "https://s3.amazonaws.com", "" // The client asks for each bucket's region.
	}
	endpoint, err := url.Parse(address)
	if err != nil || !storage.IsURL(address) || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the S3 endpoint (AWS_ENDPOINT_URL) must be a URL such as https://host:9000, without a user or a path")
	}
	options.Secure = endpoint.Scheme == "https"
	if o.Settings.ForcePathStyle {
		options.BucketLookup = minio.BucketLookupPath
	}
	if err := o.configureTransport(transport); err != nil {
		return nil, err
	}
	return minio.NewCore(endpoint.Host, options)
}

func formatRegionalEndpoint(service, region string) string {
	endpoint := "https://" + service + "." + region + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		return endpoint + ".cn"
	}
	return endpoint
}

func (o *ClientOptions) configureTransport(transport *http.Transport) error {
	if o.ProxyURI != "" {
		proxy, err := url.Parse(o.ProxyURI)
		if err != nil || proxy.Host == "" {
			return errors.New("proxy_uri must be a URL such as http://proxy:3128")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	path := cmp.Or(o.Settings.CABundle, os.Getenv("AWS_CA_BUNDLE"))
	if path == "" {
		return nil
	}
	certificates, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("cannot read the CA bundle: %v", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(certificates) {
		return fmt.Errorf("the CA bundle %s has no PEM certificate", path)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	return nil
}

// object is a parsed location, with the client that reaches it.
type object struct {
	client      *minio.Core
	bucket, key string
}

func (f *FS) parseLocation(location string) (object, error) {
	remote, err := storage.ParseRemotePath(location)
	if err != nil || remote.User != nil {
		return object{}, retry.Permanent(errors.New("write s3://BUCKET/KEY, and give credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"))
	}
	client, err := f.getClient()
	return object{client, remote.Host, remote.Path}, err
}

// FormatLocation returns the URL of an object.
func FormatLocation(bucket, key string) string { return "s3://" + bucket + "/" + key }

// describeError adds the fix to an error of the client, and marks it as permanent
// unless a later request may succeed.
func (f *FS) describeError(err error) error { return markPermanent(f.explainError(err), err) }

// markPermanent returns described, as a retry.Permanent error if cause is a response that would recur.
func markPermanent(described, cause error) error {
	response := minio.ToErrorResponse(cause)
	if status := response.StatusCode; status == 0 || status >= 500 || status == http.StatusTooManyRequests || response.Code == "RequestTimeout" {
		return described
	}
	return retry.Permanent(described)
}

func (f *FS) explainError(err error) error {
	urlErr, isTransportError := errors.AsType[*url.Error](err)
	switch response := minio.ToErrorResponse(err); {
	case isTransportError:
		return fmt.Errorf("the S3 request failed: %v", urlErr.Err)
	case response.StatusCode == 0:
		return err
	case response.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case response.Code == minio.NoSuchBucket:
		return errors.New("the bucket does not exist")
	case response.StatusCode == http.StatusForbidden && f.provider.isAnonymous.Load():
		return errors.New("access is denied, and no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	default:
		return fmt.Errorf("S3 answered %d %s: %s", response.StatusCode, response.Code, response.Message)
	}
}
