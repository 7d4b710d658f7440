/**
 * Several writers of one table, each with its own buckets, and the one committer of their files.
 */
@NullMarked
package dev.firn.writer.distributed;

import org.jspecify.annotations.NullMarked;
