/** DESCRIBE. */
@NullMarked
package dev.firn.mysql.internal.connection;

import org.jspecify.annotations.NullMarked;
