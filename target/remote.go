package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/azure"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/objectstore"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/s3"
)

// S3Options say how to reach an S3 server.
type S3Options = s3.Options

// S3 is the [Store] at an S3 server. It makes no request until it is used.
// Some MinIO versions let a write that is conditional on a version create an object that is gone.
func S3(options S3Options) (Store, error) { return storeOf(s3.New(options)) }

// AzureOptions say how to reach an Azure storage account.
type AzureOptions = azure.Options

// Azure is the [Store] in a storage account, whose containers are the buckets.
// It makes no request until it is used.
func Azure(options AzureOptions) (Store, error) { return storeOf(azure.New(options)) }

func storeOf(client objectstore.Client, err error) (Store, error) {
	if err != nil {
		return nil, err
	}
	return remoteStore{client: client}, nil
}

// remoteStore is the Store on S3 or Azure.
type remoteStore struct {
	client objectstore.Client
	// unquoted sends the version of a condition without quotes, the only form that Ceph and DigitalOcean Spaces match.
	unquoted bool
}

// forms gives the ways in which a store can send a condition, the standard one first.
func forms(store Store) []Store {
	if remote, ok := store.(remoteStore); ok {
		return []Store{store, remoteStore{client: remote.client, unquoted: true}}
	}
	return []Store{store}
}

func (s remoteStore) Get(ctx context.Context, bucket, key string) (io.ReadCloser, string, error) {
	content, version, err := s.client.Get(ctx, bucket, key)
	if errors.Is(err, objectstore.ErrNoBucket) {
		err = fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	}
	return content, version, err
}

func (s remoteStore) Put(ctx context.Context, bucket, key string, content *io.SectionReader, condition Condition) error {
	upload := objectstore.Upload{Content: content, Absent: condition.Absent, Version: condition.Version, Unquoted: s.unquoted}
	return s.client.Put(ctx, bucket, key, upload)
}

func (s remoteStore) List(ctx context.Context, bucket, prefix string) iter.Seq2[string, error] {
	return namesOf(s.ListSizes(ctx, bucket, prefix))
}

func (s remoteStore) ListSizes(ctx context.Context, bucket, prefix string) iter.Seq2[Sized, error] {
	return func(yield func(Sized, error) bool) {
		for info, err := range s.client.List(ctx, bucket, prefix, "") {
			if errors.Is(err, objectstore.ErrNoBucket) || !yield(Sized{info.Key, info.Size}, err) {
				return
			}
		}
	}
}

func (s remoteStore) Delete(ctx context.Context, bucket, key string) error {
	return s.DeleteVersion(ctx, bucket, key, "")
}

func (s remoteStore) DeleteVersion(ctx context.Context, bucket, key, version string) error {
	err := s.client.Delete(ctx, bucket, key, version)
	if errors.Is(err, objectstore.ErrNoBucket) {
		return nil
	}
	return err
}
