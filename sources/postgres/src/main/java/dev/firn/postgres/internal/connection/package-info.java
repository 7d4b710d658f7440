/** The connection settings, JDBC sessions, SQL quoting and error messages. */
@NullMarked
package dev.firn.postgres.internal.connection;

import org.jspecify.annotations.NullMarked;
