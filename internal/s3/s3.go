// Package s3 is the S3 client that source and target share.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/tags"
	"golang.org/x/sync/semaphore"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/objectstore"
)

// Options say how to reach an S3 server.
type Options struct {
	// Endpoint is an http or https URL without a path. Blank means AWS.
	Endpoint string
	// Region, if blank, is asked of the server, once for each bucket.
	Region string
	// AccessKey and SecretKey, if both are blank, come from the AWS credential chain.
	AccessKey, SecretKey string
	// The time-outs limit each wait, not a whole transfer. Zero means 10 s to connect, and else 60 s.
	ConnectTimeout, ReadTimeout, WriteTimeout time.Duration
	// OnRequest, if set, is called concurrently with the HTTP method of every request, retries included.
	OnRequest func(method string)
}

// New makes a client, without any request.
func New(options Options) (objectstore.Client, error) {
	endpoint, err := objectstore.ParseEndpoint(cmp.Or(options.Endpoint, "s3.amazonaws.com"))
	if err != nil {
		return objectstore.Client{}, fmt.Errorf("S3: %w", err)
	}
	if endpoint.Path != "" || endpoint.RawQuery != "" {
		return objectstore.Client{}, errors.New("S3: the endpoint must end after its host and port: the bucket has its own setting")
	}
	keys, err := newCredentials(options)
	if err != nil {
		return objectstore.Client{}, err
	}
	timeouts := objectstore.Timeouts{Connect: options.ConnectTimeout, Read: options.ReadTimeout, Write: options.WriteTimeout}
	core, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:     keys,
		Secure:    endpoint.Scheme == "https",
		Region:    options.Region,
		Transport: objectstore.Transport(timeouts, options.OnRequest),
		// The library's own retries leave out broken bodies and the look-up of a region.
		MaxRetries: 1,
	})
	if err != nil {
		return objectstore.Client{}, fmt.Errorf("S3: %w", err)
	}
	// Or the library would turn every AWS endpoint into its dual-stack host, which a private network may not reach.
	core.SetS3EnableDualstack(strings.Contains(endpoint.Host, ".dualstack."))
	b := &backend{core: core, region: options.Region, locating: semaphore.NewWeighted(1), maxPut: 5 << 30}
	return objectstore.Client{Backend: b, URL: endpoint.String()}, nil
}

type backend struct {
	core     *minio.Core
	region   string
	locating *semaphore.Weighted
	maxPut   int64 // the most that one request can write
}

// in runs requests on a bucket. It has the library look up and cache the bucket's region
// under a lock, or every one of the first requests would do so.
func (b *backend) in(ctx context.Context, bucket string, requests func() error) error {
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return &objectstore.RefusalError{Reason: err.Error()}
	}
	if err := b.locating.Acquire(ctx, 1); err != nil {
		return err
	}
	_, err := b.core.GetBucketLocation(ctx, bucket)
	b.locating.Release(1)
	if err == nil {
		err = requests()
	}
	return b.explain(err)
}

// explain turns the library's error responses into refusals.
func (b *backend) explain(err error) error {
	response, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return objectstore.WithoutURL(err)
	}
	if response.StatusCode == http.StatusNotFound && response.XMLName.Local == "" && response.RequestID == "" {
		// The library makes up NoSuchKey for any 404, such as an ingress gives while it has no route.
		return &objectstore.RefusalError{Reason: "404 Not Found from something that is not an S3 server, check the endpoint"}
	}
	refusal := objectstore.Refused(response.StatusCode, response.Code+": "+response.Error())
	switch response.Code {
	case minio.NoSuchKey, minio.NoSuchVersion:
		refusal.Kind = fs.ErrNotExist
	case minio.NoSuchBucket:
		refusal.Kind = objectstore.ErrNoBucket
	case minio.PreconditionFailed:
		refusal.Kind = objectstore.ErrConflict
	case "InvalidObjectState":
		return objectstore.Archived(response.Code)
	case minio.NotImplemented:
		refusal.Kind = errors.ErrUnsupported
	case minio.AuthorizationHeaderMalformed, minio.InvalidRegion:
		refusal.Transient = b.region == "" && response.Region != "" // the library has now learnt the region
	case "ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "ExpiredToken", "InternalError", "SlowDown", "BadDigest":
		refusal.Transient = true
	}
	return refusal
}

func (b *backend) Get(ctx context.Context, bucket, key string, offset int64, version string) (download objectstore.Download, err error) {
	var options minio.GetObjectOptions
	if offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	if version != "" {
		options.Set("If-Match", `"`+version+`"`)
	}
	err = b.in(ctx, bucket, func() error {
		body, info, _, err := b.core.GetObject(ctx, bucket, key, options)
		download = objectstore.Download{Body: body, Size: info.Size, Version: info.ETag}
		return err
	})
	return download, err
}

// List does without start-after if the server refuses it. S3Proxy does so beside a continuation token,
// and before stores whose own markers are opaque it hands them a key, which they reject.
func (b *backend) List(ctx context.Context, listing *objectstore.Listing, yield func(objectstore.Info) bool) error {
	return b.in(ctx, listing.Bucket, func() error {
		startAfter := cmp.Or(listing.Cursor, listing.After)
		err := b.list(ctx, listing, startAfter, yield)
		switch minio.ToErrorResponse(err).StatusCode {
		case http.StatusBadRequest, http.StatusInternalServerError, http.StatusNotImplemented:
			if startAfter != "" {
				return b.list(ctx, listing, "", yield)
			}
		}
		return err
	})
}

// list yields only what the listing has yet to reach, wherever the server starts. The order of keys cannot
// tell that, since SeaweedFS lists folder by folder: a/x comes before a-b/x.
func (b *backend) list(ctx context.Context, listing *objectstore.Listing, startAfter string, yield func(objectstore.Info) bool) error {
	reached, isRepeating := listing.Cursor, false
	options := minio.ListObjectsOptions{Prefix: listing.Prefix, StartAfter: startAfter, Recursive: true, FetchOwner: new(false)}
	for object := range b.core.ListObjectsIter(ctx, listing.Bucket, options) {
		if object.Err != nil {
			return object.Err
		}
		if isRepeating || object.Key == listing.First {
			isRepeating = object.Key != reached
			continue
		}
		if object.Key <= listing.After {
			continue
		}
		listing.First = cmp.Or(listing.First, object.Key)
		listing.Cursor = object.Key
		if listing.OnlyFolders && !strings.HasSuffix(object.Key, "/") {
			continue
		}
		if !yield(objectstore.Info{Key: object.Key, Size: object.Size, Modified: object.LastModified, Version: object.ETag}) {
			return nil
		}
	}
	if isRepeating && ctx.Err() == nil {
		return &objectstore.RefusalError{Reason: "the listing broke off at an object that has since been deleted"}
	}
	return ctx.Err() // the library ends a cancelled listing as if it were complete
}

// Delete looks before it deletes, because most servers ignore a condition on a DELETE.
func (b *backend) Delete(ctx context.Context, bucket, key, version string) error {
	return b.in(ctx, bucket, func() error {
		if version != "" {
			info, err := b.core.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
			switch {
			case minio.ToErrorResponse(err).Code == minio.NoSuchKey:
				return nil
			case err != nil:
				return err
			case info.ETag != version:
				return objectstore.Refused(http.StatusPreconditionFailed, "it has another version")
			}
		}
		return b.core.RemoveObject(ctx, bucket, key, minio.RemoveObjectOptions{})
	})
}

func (b *backend) Label(ctx context.Context, bucket, key, name string) (value string, err error) {
	err = b.in(ctx, bucket, func() error {
		all, err := b.core.GetObjectTagging(ctx, bucket, key, minio.GetObjectTaggingOptions{})
		if _, ok := errors.AsType[tags.Error](err); ok {
			return &objectstore.RefusalError{Reason: "the S3 library reads only tags of ASCII letters, digits and + - . _ : / @ =: " + err.Error()}
		}
		if err == nil {
			value = all.ToMap()[name]
		}
		return err
	})
	return value, err
}

func (b *backend) MakeBucket(ctx context.Context, bucket string) error {
	if err := s3utils.CheckValidBucketNameStrict(bucket); err != nil {
		return &objectstore.RefusalError{Reason: err.Error()}
	}
	err := b.core.MakeBucket(ctx, bucket, minio.MakeBucketOptions{})
	code := minio.ToErrorResponse(err).Code
	if code == minio.BucketAlreadyOwnedByYou || code == minio.BucketAlreadyExists {
		return nil
	}
	return b.explain(err)
}
