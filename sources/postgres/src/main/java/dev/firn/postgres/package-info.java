/** PostgreSQL as a source, through logical replication. Start at {@code PostgresSource}. */
@NullMarked
package dev.firn.postgres;

import org.jspecify.annotations.NullMarked;
