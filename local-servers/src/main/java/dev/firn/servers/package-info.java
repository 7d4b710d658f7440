/** Real databases, Kafka, S3, Trino and a browser on loopback, for tests and the demo. */
@NullMarked
package dev.firn.servers;

import org.jspecify.annotations.NullMarked;
