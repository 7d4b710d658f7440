/** DESCRIBE. */
@NullMarked
package dev.firn.mysql.internal.catalog;

import org.jspecify.annotations.NullMarked;
