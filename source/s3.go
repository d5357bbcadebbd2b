package source

import "github.com/radaroutputrestructure/radar-output-restructure/internal/s3"

// S3Options say how to reach an S3 server.
type S3Options = s3.Options

// S3 reads a bucket, and makes no request until it is used. It is a [TailLister] and an [EndReader].
// With endFromTags, a file's last offset is its tag "endOffset".
func S3(options S3Options, bucket string, endFromTags bool) (Source, error) {
	client, err := s3.New(options)
	if err != nil {
		return nil, err
	}
	return newBucket(client, bucket, endFromTags)
}
