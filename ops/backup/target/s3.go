package target

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	s3Scheme = "s3://"
	// partSize is the memory that an upload takes. S3 allows 10,000 parts.
	partSize = 16 << 20
)

type bucket struct {
	name, prefix, region string
	endpoint             *url.URL
	client               *minio.Client
}

func parseBucket(text string) (b bucket, _ error) {
	b.endpoint = &url.URL{}
	u, err := url.Parse(text)
	if err != nil || u.User != nil || u.Fragment != "" || s3utils.CheckValidBucketName(u.Host) != nil {
		return b, errors.New("write an S3 target as s3://BUCKET/PREFIX?region=REGION&endpoint=URL, without a key in it")
	}
	query, err := url.ParseQuery(u.RawQuery) // u.Query would drop a malformed endpoint, which then means Amazon
	if err != nil || query.Has("endpoint") && query.Get("endpoint") == "" {
		return b, errors.New("an S3 target's options are region=REGION and endpoint=URL, joined by &; give each a value, or leave it out")
	}
	b.name, b.region = u.Host, strings.ToLower(cmp.Or(query.Get("region"), "us-east-1"))
	if b.prefix = strings.Trim(u.Path, "/"); b.prefix != "" {
		b.prefix += "/"
	}
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(query.Get("endpoint"), "https://s3."+b.region+".amazonaws.com"), "/"))
	if err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.Host == "" || endpoint.User != nil || endpoint.Path != "" {
		return b, errors.New("an S3 target's endpoint must be https://HOST[:PORT] or http://HOST[:PORT]")
	}
	b.endpoint = endpoint
	for name := range query {
		if name != "region" && name != "endpoint" { // a misspelt endpoint would send the backup to Amazon
			return b, fmt.Errorf("an S3 target takes region and endpoint, not %.40q", name)
		}
	}
	return b, nil
}

func (b bucket) address() Address {
	query := "endpoint=" + b.endpoint.Scheme + "://" + strings.ToLower(b.endpoint.Host) + "&region=" + url.QueryEscape(b.region)
	return Address((&url.URL{Scheme: "s3", Host: b.name, Path: "/" + b.prefix, RawQuery: query}).String())
}

func (b bucket) open(c Credentials) (_ Target, err error) {
	b.client, err = minio.New(b.endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(c.AccessKey, c.SecretKey, ""), Secure: b.endpoint.Scheme == "https", Region: b.region, MaxRetries: 4,
	})
	return b, err
}

func (b bucket) Put(ctx context.Context, name string, r io.Reader) error {
	size := int64(-1)
	if small, ok := r.(*bytes.Reader); ok {
		size = small.Size() // one request, in place of three
	}
	// MD5 is the one checksum that every S3-compatible server takes.
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, r, size, minio.PutObjectOptions{PartSize: partSize, SendContentMd5: true, DisableContentSha256: true})
	return err
}

func (b bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return body, err
}

func (b bucket) List(ctx context.Context, prefix string) (names []string, _ error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix}) {
		if object.Err != nil {
			return nil, object.Err
		}
		names = append(names, strings.TrimPrefix(object.Key, b.prefix))
	}
	slices.Sort(names)
	return names, ctx.Err() // the listing just stops when ctx ends
}

func (b bucket) Delete(ctx context.Context, name string) error {
	_ = b.client.RemoveIncompleteUpload(ctx, b.name, b.prefix+name) // not every key or server may list uploads
	return b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
}
