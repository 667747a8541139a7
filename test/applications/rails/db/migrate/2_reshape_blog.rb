# frozen_string_literal: true

# Changes of schema and of rows, mixed in one transaction.
class ReshapeBlog < ActiveRecord::Migration[6.1]
  def change
    rename_table :authors, :writers
    rename_column :posts, :author_id, :writer_id
    remove_column :writers, :fax, :string
    change_column_null :writers, :name, false, 'Anon'
    add_column :writers, :posts_count, :integer, null: false, default: 0
    add_column :posts, :lock_version, :integer, null: false, default: 0
    add_column :labels_posts, :weight, :integer, default: 1
    reversible { |direction| retype(direction) }
  end

  def retype(direction)
    direction.up do
      change_column :writers, :id, :bigint
      change_column :posts, :words, :integer, using: 'words::integer'
    end
    direction.down do
      change_column :writers, :id, :integer
      change_column :posts, :words, :string
    end
  end
end
