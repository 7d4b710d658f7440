/** The connection settings, JDBC sessions, error messages and the pipeline lock. */
@NullMarked
package dev.firn.mysql.internal.connection;

import org.jspecify.annotations.NullMarked;
