package azure

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/objectstore"
)

type backend struct {
	account *service.Client
	maxPut  int64 // the most that one request can write
}

func (b *backend) blob(bucket, key string) *blockblob.Client {
	return b.account.NewContainerClient(bucket).NewBlockBlobClient(key)
}

func (b *backend) Get(ctx context.Context, bucket, key string, offset int64, version string) (objectstore.Download, error) {
	options := blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset}, AccessConditions: ifVersion(version)}
	response, err := b.blob(bucket, key).DownloadStream(ctx, &options)
	if err != nil {
		return objectstore.Download{}, explain(err)
	}
	if marksFolder(response.Metadata) && value(response.ContentLength) == 0 {
		response.Body.Close()
		return objectstore.Download{}, &objectstore.RefusalError{Reason: "it is a folder", Kind: fs.ErrNotExist}
	}
	download := objectstore.Download{Body: response.Body, Size: -1, Version: versionOf(response.ETag)}
	if response.ContentLength != nil {
		download.Size = *response.ContentLength
	}
	return download, nil
}

// Put avoids the library's UploadFile and UploadBuffer, which drop the condition of a large blob.
func (b *backend) Put(ctx context.Context, bucket, key string, upload objectstore.Upload) error {
	condition := ifVersion(upload.Version)
	if upload.Absent {
		condition.ModifiedAccessConditions.IfNoneMatch = new(azcore.ETagAny)
	}
	options := blockblob.UploadOptions{AccessConditions: condition}
	if upload.AsBefore {
		if err := b.describe(ctx, bucket, key, &options); err != nil {
			return explain(err)
		}
	}
	content := objectstore.Rewound(upload.Content)
	if content.Size() > b.maxPut {
		_, err := b.blob(bucket, key).UploadStream(ctx, content, &blockblob.UploadStreamOptions{
			AccessConditions: condition, BlockSize: min(b.maxPut, 32<<20),
			Metadata: options.Metadata, Tags: options.Tags, AccessTier: options.Tier, HTTPHeaders: options.HTTPHeaders,
		})
		return explain(err)
	}
	sum, err := objectstore.MD5(content)
	if err != nil {
		return err
	}
	options.TransactionalValidation = blob.TransferValidationTypeMD5(sum)
	_, err = b.blob(bucket, key).Upload(ctx, streaming.NopCloser(content), &options)
	return explain(err)
}

// describe gives a new version all that describes the present one.
func (b *backend) describe(ctx context.Context, bucket, key string, options *blockblob.UploadOptions) error {
	old, err := b.blob(bucket, key).GetProperties(ctx, nil)
	if err != nil {
		return err
	}
	options.Metadata, options.HTTPHeaders = old.Metadata, new(blob.ParseHTTPHeaders(old))
	options.HTTPHeaders.BlobContentMD5 = nil
	if old.AccessTier != nil && !value(old.AccessTierInferred) {
		options.Tier = new(blob.AccessTier(*old.AccessTier))
	}
	if value(old.TagCount) == 0 {
		return nil
	}
	tags, err := b.blob(bucket, key).GetTags(ctx, nil)
	options.Tags = map[string]string{}
	for _, tag := range tags.BlobTagSet {
		options.Tags[value(tag.Key)] = value(tag.Value)
	}
	return err
}

func infoOf(item *container.BlobItem) objectstore.Info {
	return objectstore.Info{
		Key: value(item.Name), Size: value(item.Properties.ContentLength),
		Modified: value(item.Properties.LastModified), Version: versionOf(item.Properties.ETag),
	}
}

func (b *backend) List(ctx context.Context, listing *objectstore.Listing, yield func(objectstore.Info) bool) error {
	return explain(b.list(ctx, listing, container.ListBlobsInclude{Metadata: true}, func(item *container.BlobItem) bool {
		info := infoOf(item)
		isPicked := !isFolder(item)
		if listing.OnlyFolders {
			isPicked = isFolder(item) || strings.HasSuffix(info.Key, "/")
		}
		// Our version of the API cannot start at a name.
		return info.Key <= listing.After || !isPicked || yield(info)
	}))
}

func (b *backend) list(ctx context.Context, listing *objectstore.Listing, kinds container.ListBlobsInclude, yield func(*container.BlobItem) bool) error {
	options := &container.ListBlobsFlatOptions{Prefix: optional(listing.Prefix), Marker: optional(listing.Cursor), Include: kinds}
	for pager := b.account.NewContainerClient(listing.Bucket).NewListBlobsFlatPager(options); pager.More(); {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return err
		}
		if page.Segment == nil {
			return &objectstore.RefusalError{Reason: "the answer is not a list of blobs, check the endpoint"}
		}
		for _, item := range page.Segment.BlobItems {
			if !yield(item) {
				return nil
			}
		}
		listing.Cursor = value(page.NextMarker)
	}
	return nil
}

// isFolder tells the folders that an account with a hierarchical namespace lists among its blobs.
func isFolder(item *container.BlobItem) bool {
	return value(item.Properties.ResourceType) == "directory" || marksFolder(item.Metadata) && value(item.Properties.ContentLength) == 0
}

// marksFolder tells the metadata with which Data Lake, and Hadoop's drivers, make a folder of an empty blob.
func marksFolder(metadata map[string]*string) bool {
	return strings.EqualFold(lookUp(metadata, "hdi_isfolder"), "true")
}

// lookUp ignores letter case, which differs between a listing and a download.
func lookUp(metadata map[string]*string, name string) string {
	for key, text := range metadata {
		if strings.EqualFold(key, name) {
			return value(text)
		}
	}
	return ""
}

func (b *backend) Delete(ctx context.Context, bucket, key, version string) error {
	_, err := b.blob(bucket, key).Delete(ctx, &blob.DeleteOptions{AccessConditions: ifVersion(version)})
	if bloberror.HasCode(err, bloberror.ConditionNotMet) {
		// A blob that is gone can fail the condition too.
		if _, err := b.blob(bucket, key).GetProperties(ctx, nil); err != nil {
			return explain(err)
		}
	}
	return explain(err)
}

func (b *backend) Label(ctx context.Context, bucket, key, name string) (string, error) {
	properties, err := b.blob(bucket, key).GetProperties(ctx, nil)
	return lookUp(properties.Metadata, name), explain(err)
}

func (b *backend) MakeBucket(ctx context.Context, bucket string) error {
	_, err := b.account.CreateContainer(ctx, bucket, nil)
	if bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
		return nil
	}
	return explain(err)
}

// explain turns the library's error responses into refusals. It leaves out their body, which can quote a signature.
func explain(err error) error {
	response, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return objectstore.WithoutURL(err)
	}
	refusal := objectstore.Refused(response.StatusCode, fmt.Sprintf("%s (HTTP %d)", response.ErrorCode, response.StatusCode))
	switch bloberror.Code(response.ErrorCode) {
	case bloberror.BlobNotFound:
		refusal.Kind = fs.ErrNotExist
	case bloberror.ContainerNotFound:
		refusal.Kind = objectstore.ErrNoBucket
	case bloberror.BlobAlreadyExists, bloberror.ConditionNotMet:
		refusal.Kind = objectstore.ErrConflict
	case bloberror.BlobArchived, bloberror.BlobBeingRehydrated:
		return objectstore.Archived(response.ErrorCode)
	case bloberror.LeaseIDMissing: // a 412 that says nothing of the version
		refusal.Kind = nil
	case bloberror.ConditionHeadersNotSupported:
		refusal.Kind = errors.ErrUnsupported
	case bloberror.MD5Mismatch:
		refusal.Transient = true
	}
	return refusal
}

// versionOf drops the quotes, which a download has and a listing does not.
func versionOf(etag *azcore.ETag) string { return strings.Trim(string(value(etag)), `"`) }

func ifVersion(version string) *blob.AccessConditions {
	var conditions blob.ModifiedAccessConditions
	if version != "" {
		conditions.IfMatch = new(azcore.ETag(`"` + version + `"`))
	}
	return &blob.AccessConditions{ModifiedAccessConditions: &conditions}
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}
