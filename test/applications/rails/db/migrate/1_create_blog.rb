# frozen_string_literal: true

# The tables as they are when they are adopted.
class CreateBlog < ActiveRecord::Migration[6.1]
  def change
    create_table(:authors, id: :serial) { |t| t.string :name, :fax }
    create_table :posts do |t|
      t.references :author, type: :integer, foreign_key: true
      t.string :title, :words
    end
    create_table(:labels) { |t| t.string :name, index: { unique: true } }
    create_join_table :labels, :posts
    up_only { fill }
  end

  def fill
    execute <<~SQL
      INSERT INTO authors (name, fax) VALUES ('Ada', '1'), (NULL, NULL);
      INSERT INTO posts (author_id, title, words) VALUES (1, 'Notes', '900');
      INSERT INTO labels (name) VALUES ('engines');
      INSERT INTO labels_posts VALUES (1, 1), (1, 1);
    SQL
  end
end
