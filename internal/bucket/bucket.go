// Package bucket reads and writes one folder of an S3 bucket. A small object is written under a condition, and a file is streamed.
package bucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
)

const (
	// MaxBytes is far above the state of a cluster with hundreds of nodes.
	MaxBytes = 64 << 20
	// requestTimeout covers the SDK's three attempts.
	requestTimeout = time.Minute
	keysPerPage    = 1000
)

// ErrChanged means that a write's condition did not hold, so that nothing was written.
var ErrChanged = errors.New("someone else has written it meanwhile")

// A Bucket is the folder. Keys are relative to it.
type Bucket struct {
	client       *s3.Client
	name, folder string
}

// An Object is what a key holds.
type Object struct {
	Data []byte
	ETag string
	// Age is the time since it was written, by the store's own clock and to the second.
	Age time.Duration
}

// Open makes no request.
func Open(ctx context.Context, place config.Bucket, proxy config.Proxy) (*Bucket, error) {
	roots, err := trusted(place.CAFile)
	if err != nil {
		return nil, err
	}
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.Proxy, t.TLSClientConfig = download.NewHTTPClient(proxy).Transport.(*http.Transport).Proxy, &tls.Config{RootCAs: roots}
	})
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(place.Region), awsconfig.WithHTTPClient(client),
		awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fail.Hint(fmt.Errorf("reading the AWS settings for %s: %w", place.URL, err), "Check AWS_PROFILE and ~/.aws/config.")
	}
	b := &Bucket{client: s3.NewFromConfig(settings, func(o *s3.Options) {
		o.Region = cmp.Or(o.Region, "us-east-1")
		if place.Endpoint != "" {
			o.BaseEndpoint = &place.Endpoint
		}
		o.UsePathStyle = *cmp.Or(place.PathStyle, aws.Bool(o.BaseEndpoint != nil))
		// Many stores refuse the checksums that the SDK would otherwise add.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})}
	b.name, b.folder = place.Place()
	return b, nil
}

// trusted adds a private CA to the system's, which the services that give out credentials still need.
func trusted(file config.Path) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	private, err := ReadCA(file)
	for _, root := range private {
		roots.AddCert(root)
	}
	return roots, err
}

// ReadCA returns the certificates in a store's ca_file.
func ReadCA(file config.Path) ([]*x509.Certificate, error) {
	roots, err := certs.ReadCertificates(string(file))
	return roots, fail.Hint(err, "In ca_file, name a file with the store's root certificate, in PEM.")
}

// URL names a key, or with "" the folder, for people.
func (b *Bucket) URL(key string) string { return "s3://" + path.Join(b.name, b.folder, key) }

func (b *Bucket) full(key string) *string { return aws.String(path.Join(b.folder, key)) }

// Get returns nil only if the store says that the bucket has no such key.
func (b *Bucket) Get(ctx context.Context, key string) (*Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.full(key)})
	if codeOf(err) == "NoSuchKey" {
		return nil, nil
	} else if err != nil {
		return nil, b.failure("read", key, err)
	}
	defer func() { _ = answer.Body.Close() }()
	object := &Object{ETag: aws.ToString(answer.ETag)}
	if object.Data, err = io.ReadAll(io.LimitReader(answer.Body, MaxBytes+1)); err != nil {
		return nil, b.failure("read", key, err)
	}
	if len(object.Data) > MaxBytes {
		return nil, fail.Hint(fmt.Errorf("%s is larger than the limit of %d MiB", b.URL(key), MaxBytes>>20),
			"bootstrap did not write it. Give bootstrap a folder of its own.")
	}
	if now, ok := awsmiddleware.GetServerTime(answer.ResultMetadata); ok && answer.LastModified != nil {
		object.Age = now.Sub(*answer.LastModified)
	}
	return object, nil
}

// Put replaces the object that has the given ETag, or with "" creates one. It returns the new ETag.
func (b *Bucket) Put(ctx context.Context, key string, data []byte, replaces string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sum := md5.Sum(data) // a bucket with Object Lock demands it
	request := &s3.PutObjectInput{Bucket: &b.name, Key: b.full(key), Body: bytes.NewReader(data),
		ContentMD5: aws.String(base64.StdEncoding.EncodeToString(sum[:])), IfMatch: &replaces}
	if replaces == "" {
		request.IfMatch, request.IfNoneMatch = nil, aws.String("*")
	}
	answer, err := b.client.PutObject(ctx, request)
	switch status := statusOf(err); {
	case err == nil:
		return aws.ToString(answer.ETag), nil
	case status != http.StatusPreconditionFailed && status != http.StatusConflict && codeOf(err) != "NoSuchKey":
		return "", b.failure("write", key, err)
	}
	// The SDK repeats a request whose answer was lost, and the repeat then meets our own write.
	stored, err := b.Get(ctx, key)
	switch {
	case err != nil:
		return "", err
	case stored != nil && bytes.Equal(stored.Data, data):
		return stored.ETag, nil
	}
	return "", fmt.Errorf("cannot write %s: %w", b.URL(key), ErrChanged)
}

// List returns the names in a folder below this one, in order, and at most limit of them.
func (b *Bucket) List(ctx context.Context, folder string, limit int) (names []string, err error) {
	found, err := b.Find(ctx, folder+"/", limit)
	for _, object := range found {
		if name := strings.TrimPrefix(object.Name, folder+"/"); name != "" { // a console marks a folder by such a key
			names = append(names, name)
		}
	}
	return names, err
}

// Listed is what a listing says of an object.
type Listed struct {
	Name    string
	Size    int64
	Written time.Time
}

// Find returns the objects whose keys have no further slash after a prefix, in order, and at most limit of them.
func (b *Bucket) Find(ctx context.Context, prefix string, limit int) (found []Listed, err error) {
	folder := strings.TrimPrefix(b.folder+"/", "/")
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: aws.String(folder + prefix),
		Delimiter: aws.String("/"), MaxKeys: aws.Int32(int32(min(limit, keysPerPage)))})
	for pages.HasMorePages() && len(found) < limit {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := pages.NextPage(ctx)
		if cancel(); err != nil {
			return nil, b.failure("list", path.Dir(prefix), err)
		}
		for _, object := range page.Contents {
			found = append(found, Listed{strings.TrimPrefix(aws.ToString(object.Key), folder), aws.ToInt64(object.Size), aws.ToTime(object.LastModified)})
		}
	}
	return found[:min(limit, len(found))], nil
}
