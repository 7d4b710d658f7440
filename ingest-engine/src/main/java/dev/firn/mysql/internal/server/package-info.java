/** DESCRIBE. */
@NullMarked
package dev.firn.mysql.internal.server;

import org.jspecify.annotations.NullMarked;
