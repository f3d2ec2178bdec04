package s3fs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"go.yaml.in/yaml/v4"
	"gopkg.in/ini.v1"
)

const (
	// metadataTimeout bounds a request to the instance metadata service, which most machines lack.
	metadataTimeout = time.Second
	// refreshMargin is how long before their expiration credentials are renewed.
	refreshMargin = 5 * time.Minute
	// anonymousLifetime is how long the absence of credentials is cached.
	anonymousLifetime = time.Minute
	maxProfileDepth   = 8
)

// provider is the AWS credential chain. Unlike credentials.Chain it reports a source
// that is configured but fails, instead of going on with another identity.
type provider struct {
	options ClientOptions
	// refreshTime is zero for credentials that never expire. credentials.Credentials guards it.
	refreshTime time.Time
	isAnonymous atomic.Bool
}

func (p *provider) IsExpired() bool {
	return !p.refreshTime.IsZero() && time.Now().After(p.refreshTime)
}

func (p *provider) Retrieve() (credentials.Value, error) { return p.RetrieveWithCredContext(nil) }

func (p *provider) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := p.findCredentials(cc)
	if o := &p.options; err == nil && o.RoleARN != "" && o.TokenFile == "" {
		value, err = p.assumeRole(cc, value, credentials.STSAssumeRoleOptions{RoleARN: o.RoleARN, RoleSessionName: o.RoleSessionName})
	}
	if err != nil {
		return value, fmt.Errorf("cannot get AWS credentials: %v", err)
	}
	p.refreshTime, value.SignerType = time.Time{}, credentials.SignatureV4
	p.isAnonymous.Store(value.AccessKeyID == "")
	if value.AccessKeyID == "" {
		p.refreshTime, value.SignerType = time.Now().Add(anonymousLifetime), credentials.SignatureAnonymous
	} else if !value.Expiration.IsZero() {
		p.refreshTime = value.Expiration.Add(-min(refreshMargin, time.Until(value.Expiration)/2))
	}
	return value, nil
}

// findCredentials returns the zero Value if no source has any.
func (p *provider) findCredentials(cc *credentials.CredContext) (credentials.Value, error) {
	o := &p.options
	switch {
	case o.TokenFile != "":
		return p.exchangeToken(cc, o.TokenFile, o.RoleARN)
	case o.AccessKeyID != "":
		return credentials.Value{AccessKeyID: o.AccessKeyID, SecretAccessKey: o.SecretAccessKey, SessionToken: o.SessionToken}, nil
	case o.CredentialsFile != "":
		return readCredentialsFile(o.CredentialsFile)
	}
	if value, _ := new(credentials.EnvAWS).RetrieveWithCredContext(cc); (value.AccessKeyID == "") != (value.SecretAccessKey == "") {
		return value, errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set together")
	} else if value.AccessKeyID != "" {
		return value, nil
	}
	if path := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"); path != "" {
		return p.exchangeToken(cc, path, os.Getenv("AWS_ROLE_ARN"))
	}
	if name := getProfileName(); len(readProfile(name)) > 0 || name != "default" {
		if value, err := p.resolveProfile(cc, name, maxProfileDepth); err != nil || value.AccessKeyID != "" {
			return value, err
		}
	}
	// Neither service is reached through a proxy.
	role := &credentials.IAM{Client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: metadataTimeout}}
	if os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" {
		role.Client.Timeout = 10 * metadataTimeout
		return role.RetrieveWithCredContext(cc)
	}
	if strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return credentials.Value{}, nil
	}
	role.Endpoint = strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	value, err := role.RetrieveWithCredContext(cc)
	if hadRole := !p.refreshTime.IsZero() && !p.isAnonymous.Load(); !hadRole {
		return value, nil // A public bucket needs no credentials.
	}
	return value, err
}

func (p *provider) resolveProfile(cc *credentials.CredContext, name string, depth int) (value credentials.Value, err error) {
	profile := readProfile(name)
	role, source := profile["role_arn"], profile["source_profile"]
	switch {
	case len(profile) == 0:
		return value, fmt.Errorf("the profile %q does not exist", name)
	case role != "" && profile["web_identity_token_file"] != "":
		return p.exchangeToken(cc, profile["web_identity_token_file"], role)
	case role != "" && (source == "" || profile["mfa_serial"] != "" || depth == 0):
		return value, fmt.Errorf("the role of the profile %q needs a source_profile and no MFA; use the output of aws configure export-credentials --format env", name)
	case role != "" && source != name:
		value, err = p.resolveProfile(cc, source, depth-1)
	default:
		value, err = (&credentials.FileAWSCredentials{Profile: name}).RetrieveWithCredContext(cc)
	}
	if err != nil || role == "" {
		return value, err
	}
	return p.assumeRole(cc, value, credentials.STSAssumeRoleOptions{
		RoleARN: role, RoleSessionName: cmp.Or(profile["role_session_name"], "datastash"), ExternalID: profile["external_id"],
	})
}

func (p *provider) getRegion() string { return cmp.Or(p.options.Region, "us-east-1") }

func (p *provider) getSTSEndpoint() string {
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"), formatRegionalEndpoint("sts", p.getRegion()))
}

func (p *provider) assumeRole(cc *credentials.CredContext, source credentials.Value, o credentials.STSAssumeRoleOptions) (credentials.Value, error) {
	if source.AccessKeyID == "" {
		return source, fmt.Errorf("there are none with which to assume the role %s", o.RoleARN)
	}
	o.AccessKey, o.SecretKey, o.SessionToken, o.Location = source.AccessKeyID, source.SecretAccessKey, source.SessionToken, p.getRegion()
	return (&credentials.STSAssumeRole{STSEndpoint: p.getSTSEndpoint(), Options: o}).RetrieveWithCredContext(cc)
}

func (p *provider) exchangeToken(cc *credentials.CredContext, tokenPath, roleARN string) (credentials.Value, error) {
	identity := &credentials.IAM{Endpoint: p.getSTSEndpoint()}
	identity.EKSIdentity.TokenFile, identity.EKSIdentity.RoleARN, identity.EKSIdentity.RoleSessionName = tokenPath, roleARN, p.options.RoleSessionName
	return identity.RetrieveWithCredContext(cc)
}

func readCredentialsFile(path string) (value credentials.Value, err error) {
	data, err := os.ReadFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return value, fmt.Errorf("aws_credentials_file %s: %w", path, pathErr.Err)
	}
	var keys map[string]string
	err = yaml.Unmarshal(data, &keys) // Its message may quote a secret.
	getValue := func(name string) string { return cmp.Or(keys[":"+name], keys[name]) }
	value = credentials.Value{AccessKeyID: getValue("access_key_id"), SecretAccessKey: getValue("secret_access_key"), SessionToken: getValue("session_token")}
	if err != nil || value.AccessKeyID == "" || value.SecretAccessKey == "" {
		return value, fmt.Errorf("aws_credentials_file %s must be YAML with :access_key_id and :secret_access_key", path)
	}
	return value, nil
}

func getProfileName() string { return cmp.Or(os.Getenv("AWS_PROFILE"), "default") }

// readProfile returns the keys of a profile in the shared config and credentials files.
func readProfile(name string) map[string]string {
	home, _ := os.UserHomeDir() // without one, the default files are missing
	keys := map[string]string{}
	for _, path := range []string{
		cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config")),
		cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials")),
	} {
		file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, SkipUnrecognizableLines: true}, path)
		if err != nil {
			continue
		}
		for _, section := range []string{name, "profile " + name} {
			for _, key := range file.Section(section).Keys() {
				keys[key.Name()] = key.Value()
			}
		}
	}
	return keys
}
